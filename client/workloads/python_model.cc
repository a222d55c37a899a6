#include "client/workloads/python_model.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/workloads/records.h"
#include "kernels/runtime/drivers/child_process.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Python would import from the current folder, which may be a model's and hold its code.
constexpr const char* kProgram =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from hone._listing.workload import main; main()";

std::string Interpreter() {
  const std::string named = Variable("HONE_PYTHON");
  return named.empty() ? "python3" : named;
}

// The command's standard output. If it fails, the error has the last line of its standard error.
absl::StatusOr<std::string> OutputOf(const std::vector<std::string>& command,
                                     absl::string_view input) {
  absl::StatusOr<ChildResult> child = RunChild(command, input);
  if (!child.ok()) {
    return absl::UnavailableError(
        absl::StrCat("cannot run ", command[0], ": ", child.status().message()));
  }
  if (child->succeeded) return std::move(child->output);
  std::string& errors = child->errors;
  absl::StripTrailingAsciiWhitespace(&errors);
  const std::string cause = child->signal != 0 ? absl::StrCat("signal ", child->signal)
                                               : OneLine(errors.substr(errors.rfind('\n') + 1));
  return absl::UnavailableError(absl::StrCat(command[0], " failed with ", cause));
}

absl::StatusOr<Part> PartOf(const FieldValues& layer) {
  Part part = {.is_patched = ValueOr(layer, "patched") == "true",
               .is_moe = ValueOr(layer, "moe") == "true"};
  Entry entry = {.name = ValueOr(layer, "name"), .obstacle = ValueOr(layer, "reason")};
  for (const auto& [key, value] : layer) {
    absl::string_view name = key;
    if (absl::ConsumePrefix(&name, "problem.") &&
        (name == "scale_dtype" || !absl::EndsWith(name, "dtype")))
      entry.fields[std::string(name)] = value;
  }
  entry.SetTypes(ValueOr(layer, "problem.a_dtype"), ValueOr(layer, "problem.b_dtype"),
                 ValueOr(layer, "problem.out_dtype"));
  for (const auto& [key, number] :
       {std::pair("count", &entry.count), std::pair("rows_per_token", &part.rows_per_token),
        std::pair("ranks_sharing_rows", &part.ranks_sharing_rows)}) {
    if (!absl::SimpleAtoi(ValueOr(layer, key), number) || *number < 1 || *number > INT32_MAX)
      return absl::UnavailableError(absl::StrCat("Python listed a layer without its ", key));
  }
  part.forms = {{entry}};
  return part;
}

}  // namespace

absl::StatusOr<std::vector<Part>> PartsFromPython(absl::string_view config, const ModelFiles& files,
                                                  Ranks ranks, const ModelOptions& options,
                                                  WorkloadBuilder& builder) {
  std::vector<std::string> command = {Interpreter(), "-c", kProgram,
                                      absl::StrCat("--tp=", ranks.tensor),
                                      absl::StrCat("--ep=", ranks.expert)};
  if (!files.modelopt_file.empty())
    command.push_back("--modelopt-file=" + files.modelopt_file.string());
  if (options.forms == "patch") command.emplace_back("--repacked");
  if (options.trust_remote_code) {
    if (files.folder.empty())
      return InvalidArgument("--trust-remote-code needs the model's folder or its name");
    command.push_back("--trusted-folder=" + files.folder.string());
  }
  HONE_ASSIGN_OR_RETURN(const std::string output, OutputOf(command, config));
  std::vector<Part> parts;
  const auto take = [&](int64_t /*line*/, const FieldValues& record) -> absl::Status {
    if (record.contains("error")) return InvalidArgument(OneLine(record.at("error")));
    if (record.contains("warning")) {
      builder.Warn(record.at("warning"));
    } else {
      HONE_ASSIGN_OR_RETURN(parts.emplace_back(), PartOf(record));
    }
    return absl::OkStatus();
  };
  HONE_RETURN_IF_ERROR(ReadJsonRecords(output, take));
  if (parts.empty()) return InvalidArgument("the model has no linear layer");
  return parts;
}

}  // namespace hone
