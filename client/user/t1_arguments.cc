#include "client/user/t1_arguments.h"

#include <algorithm>
#include <cmath>

#include "kernels/user/elements.h"
#include "kernels/user/kernel.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::user {
namespace {

// The name of its elements, and how many of them "float4" and its like have.
std::pair<std::string, int64_t> SplitVectorType(const std::string& type) {
  for (const char* element : {"half", "float", "double"}) {
    for (const int lanes : {2, 4, 8, 16}) {
      if (type == absl::StrCat(element, lanes)) return {element, lanes};
    }
  }
  return {type, 1};
}

Fill Zeros() {
  Fill fill;
  fill.set_expression("0");
  return fill;
}

class ArgumentReader {
 public:
  ArgumentReader(const Scope& scope, const std::filesystem::path& folder, const T1Options& options,
                 Kernel& kernel)
      : scope_(scope), folder_(folder), options_(options), kernel_(kernel) {}

  absl::Status AddArgument(const JsonField& field) {
    const int position = kernel_.arguments_size();
    Argument& argument = *kernel_.add_arguments();
    HONE_ASSIGN_OR_RETURN(*argument.mutable_name(), field["Name"].TextOr(absl::StrCat(position)));
    HONE_ASSIGN_OR_RETURN(const std::string type, field["Type"].Text());
    const auto [element, lanes] = SplitVectorType(type);
    HONE_RETURN_IF_ERROR(field["Type"].Blame(FindElementType(element)).status());
    argument.set_type(element);

    HONE_ASSIGN_OR_RETURN(const std::string memory, field["MemoryType"].Text());
    if (memory == "Vector" || (memory == "Symbol" && field["Size"].exists())) {
      HONE_ASSIGN_OR_RETURN(const Value size, ValueOf(field["Size"], scope_));
      HONE_ASSIGN_OR_RETURN(const int64_t count, field["Size"].Blame(size.ToInteger()));
      if (count < 1 || count > INT64_MAX / lanes) {
        return field["Size"].Error(absl::StrCat("an array cannot have ", count, " elements"));
      }
      argument.set_elements(count * lanes);
    } else if (memory != "Scalar" && memory != "Symbol") {
      return field["MemoryType"].Error(
          "it must be Scalar, Vector or Symbol; for Local, give SharedMemory");
    } else if (lanes > 1) {
      return field["Type"].Error("a scalar cannot be of a vector type");
    }
    // Kernel Tuner passes such an array, and copies it to constant memory too.
    HONE_ASSIGN_OR_RETURN(const std::string kind, field["MemType"].TextOr(""));
    if (kind == "Constant") argument.set_passing(Argument::PASSING_BOTH);
    if (memory == "Symbol") argument.set_passing(Argument::PASSING_SYMBOL);
    if (argument.elements() > 0 && argument.passing() == Argument::PASSING_PARAMETER) {
      HONE_RETURN_IF_ERROR(ReadAccess(field["AccessType"], argument));
    }
    HONE_ASSIGN_OR_RETURN(*argument.mutable_fill(), options_.only_name && argument.elements() > 1
                                                        ? Zeros()
                                                        : ReadFill(field, position));
    return absl::OkStatus();
  }

  absl::Status AddAnswer(const JsonField& field) {
    HONE_ASSIGN_OR_RETURN(const std::string target, field["TargetName"].Text());
    const auto& arguments = kernel_.arguments();
    const auto found = std::ranges::find(arguments, target, &Argument::name);
    if (found == arguments.end()) return field["TargetName"].Error("there is no such argument");
    const auto position = static_cast<int>(found - arguments.begin());

    HONE_ASSIGN_OR_RETURN(const std::string method,
                          field["ValidationMethod"].TextOr("SideBySideComparison"));
    const bool is_relative = method == "SideBySideRelativeComparison";
    if (!is_relative && method != "SideBySideComparison") {
      return field["ValidationMethod"].Error(
          "hone checks each element; use SideBySideComparison or SideBySideRelativeComparison");
    }
    HONE_ASSIGN_OR_RETURN(const double threshold, RealOr(field["ValidationThreshold"], 1e-4));
    Answer& answer = NewAnswer(position, is_relative ? 0 : threshold, is_relative ? threshold : 0);
    HONE_ASSIGN_OR_RETURN(*answer.mutable_values(),
                          options_.only_name ? Zeros() : ReadFill(field, position));
    return absl::OkStatus();
  }

  void AddAnswersOfReference() {
    for (int position = 0; position < kernel_.arguments_size(); ++position) {
      if (kernel_.arguments(position).access() != Argument::ACCESS_READ &&
          std::ranges::count(kernel_.check().answers(), position, &Answer::argument) == 0) {
        NewAnswer(position, 1e-6, 1e-5);
      }
    }
  }

 private:
  static absl::Status ReadAccess(const JsonField& field, Argument& argument) {
    HONE_ASSIGN_OR_RETURN(const std::string access, field.TextOr("ReadWrite"));
    if (access == "WriteOnly") {
      argument.set_access(Argument::ACCESS_WRITE);
    } else if (access == "ReadWrite") {
      argument.set_access(Argument::ACCESS_READ_WRITE);
    } else if (access != "ReadOnly") {
      return field.Error("it must be ReadOnly, WriteOnly or ReadWrite");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<double> RealOr(const JsonField& field, double fallback) const {
    if (!field.exists()) return fallback;
    HONE_ASSIGN_OR_RETURN(const Value value, ValueOf(field, scope_));
    HONE_ASSIGN_OR_RETURN(const long double number, field.Blame(value.ToNumber()));
    return static_cast<double>(number);
  }

  // Without seeds of their own, two random arrays would be equal, and hide a kernel that swaps
  // them.
  absl::StatusOr<Fill> ReadFill(const JsonField& field, int default_seed) {
    HONE_ASSIGN_OR_RETURN(const std::string kind, field["FillType"].TextOr("Constant"));
    Fill fill;
    if (kind == "Constant") {
      const bool needs_value = !field["Size"].exists() || field["FillValue"].exists();
      HONE_ASSIGN_OR_RETURN(const Value value,
                            needs_value ? ValueOf(field["FillValue"], scope_) : Value());
      HONE_RETURN_IF_ERROR(field["FillValue"].Blame(value.ToNumber()).status());
      fill.set_expression(value.ToString());
    } else if (kind == "Random") {
      HONE_ASSIGN_OR_RETURN(const double below, RealOr(field["FillValue"], 1));
      HONE_ASSIGN_OR_RETURN(const double seed, RealOr(field["RandomSeed"], default_seed));
      fill.set_random_below(below);
      fill.set_seed(static_cast<int64_t>(std::fmod(seed, 0x1p62)));
    } else if (kind == "Generator") {
      HONE_ASSIGN_OR_RETURN(*fill.mutable_expression(), field["DataSource"].Text());
    } else if (kind == "BinaryRaw") {
      HONE_ASSIGN_OR_RETURN(const std::string name, field["DataSource"].Text());
      HONE_ASSIGN_OR_RETURN(
          *fill.mutable_data(),
          field["DataSource"].Blame(ReadFile(folder_ / name, kMaxDataBytes - data_bytes_)));
      data_bytes_ += std::ssize(fill.data());
    } else {
      return field["FillType"].Error("it must be Constant, Random, Generator or BinaryRaw");
    }
    return fill;
  }

  Answer& NewAnswer(int position, double absolute, double relative) {
    Answer& answer = *kernel_.mutable_check()->add_answers();
    answer.set_argument(position);
    if ((*FindElementType(kernel_.arguments(position).type()))->real) {
      answer.set_absolute(options_.absolute.value_or(absolute));
      answer.set_relative(options_.relative.value_or(relative));
    }
    return answer;
  }

  const Scope& scope_;
  const std::filesystem::path& folder_;
  const T1Options& options_;
  Kernel& kernel_;
  int64_t data_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Value> ValueOf(const JsonField& field, const Scope& scope) {
  HONE_ASSIGN_OR_RETURN(const std::string text, field.Text());
  HONE_ASSIGN_OR_RETURN(const Expression expression,
                        field.Blame(Expression::Parse(text, scope.names)));
  return field.Blame(expression.Evaluate(scope.values));
}

absl::Status ReadArguments(const JsonField& specification, const Scope& scope,
                           const std::filesystem::path& folder, const T1Options& options,
                           Kernel& kernel) {
  ArgumentReader reader(scope, folder, options, kernel);
  HONE_ASSIGN_OR_RETURN(const std::vector<JsonField> arguments, specification["Arguments"].Items());
  for (const JsonField& field : arguments) HONE_RETURN_IF_ERROR(reader.AddArgument(field));
  HONE_ASSIGN_OR_RETURN(const std::vector<JsonField> answers,
                        specification["ReferenceArguments"].Items());
  for (const JsonField& field : answers) HONE_RETURN_IF_ERROR(reader.AddAnswer(field));
  if (!kernel.check().reference().empty()) reader.AddAnswersOfReference();
  // Unpoisoned, an output of zeros would pass a config that skips the elements which are zero.
  for (const Answer& answer : kernel.check().answers()) {
    const JsonField& field = arguments[answer.argument()];
    if (kernel.arguments(answer.argument()).access() == Argument::ACCESS_READ_WRITE &&
        !field["AccessType"].exists() &&
        field["FillType"].TextOr("Constant").value() == "Constant") {
      return field["AccessType"].Error(
          "it is missing; say WriteOnly if the array is an output, else ReadOnly or ReadWrite");
    }
  }
  return absl::OkStatus();
}

}  // namespace hone::user
