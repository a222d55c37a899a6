#include "client/user/t1.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/user/source_files.h"
#include "client/user/t1_arguments.h"
#include "kernels/user/config_space.h"
#include "kernels/user/kernel.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

using std::filesystem::path;

constexpr int64_t kMaxFileBytes = 4 << 20;
constexpr const char* kAxes[] = {"X", "Y", "Z"};
constexpr const char* kDivisors[] = {"GridDivX", "GridDivY", "GridDivZ"};

absl::StatusOr<std::vector<std::string>> TextsOf(const JsonField& field) {
  std::vector<JsonField> items = {field};
  if (field.is_list() || !field.exists()) items = *field.Items();
  std::vector<std::string> texts;
  for (const JsonField& item : items) {
    HONE_ASSIGN_OR_RETURN(texts.emplace_back(), item.Text());
  }
  return texts;
}

std::string DividedUp(absl::string_view size, const std::vector<std::string>& divisors) {
  return absl::StrCat("ceil(int(", size, ") / (int(", absl::StrJoin(divisors, ") * int("), ")))");
}

// A Default of 1 is the value 1.0, and so is "True".
std::string SpellingOf(const std::string& text, const Parameter& parameter) {
  const absl::StatusOr<Expression> expression = Expression::Parse(text, {});
  const Value given =
      expression.ok() ? expression->Evaluate({}).value_or(Value(text)) : Value(text);
  for (const std::string& value : parameter.values()) {
    if (given.IsNumber() && given.ToNumber() == Value::Read(value).ToNumber()) return value;
  }
  return text;
}

class Reader {
 public:
  Reader(const nlohmann::json& document, path folder, const T1Options& options)
      : space_(JsonField(document)["ConfigurationSpace"]),
        specification_(JsonField(document)["KernelSpecification"]),
        folder_(std::move(folder)),
        options_(options) {}

  absl::StatusOr<Kernel> Read() {
    for (const auto& [name, value] : options_.sizes) {
      Size& size = *kernel_.add_sizes();
      size.set_name(name);
      size.set_value(value);
    }
    scope_ = SizesOf(kernel_);
    HONE_RETURN_IF_ERROR(ReadSource());
    HONE_RETURN_IF_ERROR(ReadSpace());
    HONE_ASSIGN_OR_RETURN(problem_size_, TextsOf(specification_["ProblemSize"]));
    if (!kernel_.is_for_cpu()) HONE_RETURN_IF_ERROR(ReadLaunch());
    HONE_RETURN_IF_ERROR(ConfigSpace::Of(kernel_).status());
    HONE_RETURN_IF_ERROR(WithContext(ReadReference(), "the reference config"));
    AddProblemSizeToScope();
    HONE_RETURN_IF_ERROR(ReadArguments(specification_, scope_, folder_, options_, kernel_));
    HONE_RETURN_IF_ERROR(Validate(kernel_));
    return std::move(kernel_);
  }

 private:
  absl::Status ReadSource() {
    HONE_ASSIGN_OR_RETURN(const std::string language, specification_["Language"].Text());
    if (language != "CUDA" && language != "C++") {
      return specification_["Language"].Error("hone tunes CUDA and C++, not " + Quoted(language));
    }
    kernel_.set_is_for_cpu(language == "C++");
    const JsonField file = specification_["KernelFile"];
    HONE_ASSIGN_OR_RETURN(const std::string name, file.Text());
    HONE_ASSIGN_OR_RETURN(const std::vector<std::string> options,
                          TextsOf(specification_["CompilerOptions"]));
    HONE_ASSIGN_OR_RETURN(*kernel_.mutable_code(),
                          file.Blame(ReadCode(folder_ / name, options, folder_)));
    HONE_ASSIGN_OR_RETURN(*kernel_.mutable_code()->mutable_function(),
                          specification_["KernelName"].Text());
    return absl::OkStatus();
  }

  absl::Status ReadSpace() {
    if (!space_["TuningParameters"].exists())
      return space_["TuningParameters"].Error("it is missing");
    HONE_ASSIGN_OR_RETURN(parameters_, space_["TuningParameters"].Items());
    for (const JsonField& field : parameters_) HONE_RETURN_IF_ERROR(ReadParameter(field));
    HONE_ASSIGN_OR_RETURN(const std::vector<JsonField> conditions, space_["Conditions"].Items());
    for (const JsonField& field : conditions) {
      HONE_ASSIGN_OR_RETURN(*kernel_.add_conditions(), field["Expression"].Text());
    }
    return absl::OkStatus();
  }

  // As in Kernel Tuner, a parameter's name stands for all its values in an argument's Size.
  absl::Status ReadParameter(const JsonField& field) {
    Parameter& parameter = *kernel_.add_parameters();
    HONE_ASSIGN_OR_RETURN(*parameter.mutable_name(), field["Name"].Text());
    HONE_ASSIGN_OR_RETURN(const Value values, ValueOf(field["Values"], scope_));
    HONE_ASSIGN_OR_RETURN(const Value::List* items, field["Values"].Blame(ItemsOf(values)));
    std::set<std::string> seen;
    for (const Value& item : *items) {
      if (item.list() != nullptr) return field["Values"].Error("a value cannot be a list");
      if (seen.insert(item.ToString()).second) parameter.add_values(item.ToString());
    }
    const auto is_number = [](const Value& item) { return item.IsNumber(); };
    parameter.set_are_words(std::ranges::none_of(*items, is_number));
    scope_.Add(parameter.name(), values);
    return absl::OkStatus();
  }

  // Kernel Tuner divides ProblemSize by GridDivX and its like, or else by a block's size. KTT reads
  // GlobalSize instead. Each ignores the other's fields.
  absl::Status ReadLaunch() {
    const JsonField global = specification_["GlobalSize"];
    const auto is_given = [this](const char* name) { return specification_[name].exists(); };
    if (!problem_size_.empty() && global.exists() && std::ranges::none_of(kDivisors, is_given)) {
      return global.Error(
          "ProblemSize gives a grid too; remove one, or add GridDivX to use that one");
    }
    HONE_RETURN_IF_ERROR(specification_["LocalSize"]["X"].Text().status());
    for (size_t axis = 0; axis < 3; ++axis) {
      HONE_ASSIGN_OR_RETURN(*kernel_.add_threads(),
                            specification_["LocalSize"][kAxes[axis]].TextOr("1"));
      HONE_ASSIGN_OR_RETURN(*kernel_.add_blocks(),
                            problem_size_.empty() ? BlocksOfKtt(axis) : BlocksOfKernelTuner(axis));
    }
    HONE_ASSIGN_OR_RETURN(*kernel_.mutable_shared_bytes(),
                          specification_["SharedMemory"].TextOr("0"));
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> BlocksOfKtt(size_t axis) const {
    const JsonField field = specification_["GlobalSize"][kAxes[axis]];
    HONE_ASSIGN_OR_RETURN(const std::string size, axis == 0 ? field.Text() : field.TextOr("1"));
    HONE_ASSIGN_OR_RETURN(const std::string unit, specification_["GlobalSizeType"].TextOr("CUDA"));
    if (unit == "OpenCL") return DividedUp(size, {kernel_.threads(axis)});
    if (unit == "CUDA") return size;
    return specification_["GlobalSizeType"].Error("it must be CUDA or OpenCL");
  }

  absl::StatusOr<std::string> BlocksOfKernelTuner(size_t axis) const {
    HONE_ASSIGN_OR_RETURN(std::vector<std::string> divisors,
                          TextsOf(specification_[kDivisors[axis]]));
    if (divisors.empty()) divisors.push_back(kernel_.threads(axis));
    return DividedUp(axis < problem_size_.size() ? problem_size_[axis] : "1", divisors);
  }

  // One that depends on a parameter is of use to the launch alone.
  void AddProblemSizeToScope() {
    const Scope sizes = SizesOf(kernel_);
    const absl::StatusOr<Expression> list =
        Expression::Parse("[" + absl::StrJoin(problem_size_, ", ") + "]", sizes.names);
    const absl::StatusOr<Value> value = list.ok() ? list->Evaluate(sizes.values) : list.status();
    if (value.ok()) scope_.Add("ProblemSize", *value);
  }

  absl::Status ReadReference() {
    // Many files have Defaults that break their own conditions.
    kernel_.set_usual(WithDefaults("").value_or(""));
    HONE_ASSIGN_OR_RETURN(std::string given, specification_["ReferenceConfig"].TextOr(""));
    if (!options_.reference.empty()) given = options_.reference;
    if (given.empty()) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(*kernel_.mutable_check()->mutable_reference(),
                          WithDefaults(given == "default" ? "" : given));
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> WithDefaults(absl::string_view given) const {
    absl::ConsumePrefix(&given, absl::StrCat(kFamily, ":"));
    HONE_ASSIGN_OR_RETURN(Config config, ParseConfig(absl::StrCat(kFamily, ":", given)));
    for (int i = 0; i < kernel_.parameters_size(); ++i) {
      const Parameter& parameter = kernel_.parameters(i);
      const std::string name = absl::AsciiStrToLower(parameter.name());
      if (config.Find(name) != nullptr || parameter.values_size() == 1) continue;
      HONE_ASSIGN_OR_RETURN(const std::vector<std::string> defaults,
                            TextsOf(parameters_[i]["Default"]));
      if (!defaults.empty()) config.Set(name, SpellingOf(defaults[0], parameter));
    }
    HONE_ASSIGN_OR_RETURN(const ConfigSpace space, ConfigSpace::Of(kernel_));
    HONE_ASSIGN_OR_RETURN(const ConfigSpace::Point point, space.PointOf(config));
    return ToString(space.ConfigOf(point));
  }

  const JsonField space_;
  const JsonField specification_;
  const path folder_;
  const T1Options& options_;
  Kernel kernel_;
  Scope scope_;
  std::vector<JsonField> parameters_;
  std::vector<std::string> problem_size_;
};

}  // namespace

absl::StatusOr<Kernel> ParseT1(absl::string_view text, const path& folder,
                               const T1Options& options) {
  nlohmann::json document;
  try {
    document = nlohmann::json::parse(text.begin(), text.end(), nullptr, /*allow_exceptions=*/true,
                                     /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    if (absl::StrContains(text, '\0'))
      return InvalidArgument("it has zero bytes in it; save it as UTF-8");
    const absl::string_view message = error.what();
    return InvalidArgument("not valid JSON: ",
                           OneLine(message.substr(message.find("] ") + 2, 200)));
  }
  return Reader(document, folder, options).Read();
}

absl::StatusOr<Kernel> ReadT1(const path& file, const T1Options& options) {
  HONE_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxFileBytes));
  absl::StatusOr<Kernel> kernel = ParseT1(text, file.parent_path(), options);
  HONE_RETURN_IF_ERROR(WithContext(kernel.status(), OneLine(file.string())));
  return kernel;
}

}  // namespace hone::user
