#include "client/cli/kernel_input.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/inputs.h"
#include "client/cli/verbs/verbs.h"
#include "client/user/t1.h"
#include "kernels/user/config_space.h"
#include "kernels/user/kernel.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

absl::StatusOr<std::optional<double>> ToleranceOf(const char* flag,
                                                  const std::optional<std::string>& text) {
  double tolerance = 0;
  if (!text) return std::nullopt;
  if (absl::SimpleAtod(*text, &tolerance) && tolerance >= 0 && std::isfinite(tolerance))
    return tolerance;
  return InvalidArgument(flag, ": ", Quoted(*text), " is not a number from 0 up, such as 1e-4");
}

absl::StatusOr<user::T1Options> OptionsOf(const Arguments& arguments) {
  user::T1Options options = {.reference = arguments.reference};
  for (const std::string& text : arguments.sizes) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('=', 1));
    int64_t value = 0;
    if (!absl::SimpleAtoi(sides.second, &value))
      return InvalidArgument("--size: ", Quoted(text), " is not NAME=N, such as n=4096");
    if (!options.sizes.emplace(sides.first, value).second)
      return InvalidArgument("--size: ", Quoted(sides.first), " is given twice");
  }
  HONE_ASSIGN_OR_RETURN(options.absolute, ToleranceOf("--atol", arguments.absolute_tolerance));
  HONE_ASSIGN_OR_RETURN(options.relative, ToleranceOf("--rtol", arguments.relative_tolerance));
  return options;
}

// As `hone list` shows one.
bool IsName(absl::string_view text) {
  const size_t at = text.rfind('@');
  return at != absl::string_view::npos && text.size() - at == 1 + user::kDigitsOfName &&
         std::ranges::all_of(text.substr(at + 1), absl::ascii_isxdigit);
}

}  // namespace

absl::Status ReadKernel(Arguments& arguments) {
  if (!arguments.kernel_file) {
    if (arguments.sizes.empty() && arguments.reference.empty() && !arguments.seed &&
        !arguments.absolute_tolerance && !arguments.relative_tolerance) {
      return absl::OkStatus();
    }
    return InvalidArgument("--size, --reference, --atol, --rtol and --seed need --kernel FILE");
  }
  if (arguments.shape || arguments.workload || arguments.stale ||
      !ModelOptionsOf(arguments).empty()) {
    return InvalidArgument("with --kernel, give no shape, workload, model's flag or --stale");
  }
  if (IsName(*arguments.kernel_file)) {
    if (arguments.verb != Tune && arguments.verb != Bench && arguments.sizes.empty())
      return absl::OkStatus();
    return InvalidArgument(
        "--kernel: a name has its sizes already, and no source to run; give the file");
  }
  HONE_ASSIGN_OR_RETURN(const user::T1Options options, OptionsOf(arguments));
  HONE_ASSIGN_OR_RETURN(user::Kernel kernel, user::ReadT1(*arguments.kernel_file, options));
  if (kernel.is_for_cpu() && arguments.device.empty()) arguments.device = "cpu";
  arguments.kernel = std::make_shared<const user::Kernel>(std::move(kernel));
  const std::string prefix = absl::StrCat(user::kFamily, ":");
  for (auto* texts : {&arguments.configs, &arguments.spaces}) {
    for (std::string& text : *texts) {
      if (!text.starts_with(prefix)) text.insert(0, prefix);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Row> RowOfKernel(const Arguments& arguments) {
  v1::Problem message;
  message.mutable_kernel()->set_name(arguments.kernel == nullptr ? *arguments.kernel_file
                                                                 : user::NameOf(*arguments.kernel));
  for (const auto& [field, value] : arguments.fields) {
    if (field != "cache" && field != "objective") {
      return InvalidArgument("--", absl::StrReplaceAll(field, {{"_", "-"}}),
                             " describes a product; a kernel takes --cache and --objective");
    }
    *(field == "cache" ? message.mutable_cache() : message.mutable_objective()) = value;
  }
  HONE_ASSIGN_OR_RETURN(SubjectKey key, KeyFromProto(message));
  return Row{.subject = std::move(key)};
}

}  // namespace hone::cli
