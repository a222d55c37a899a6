#include "client/cli/inputs.h"

#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/cli/table.h"
#include "kernels/families/config.h"
#include "kernels/launch/call.h"
#include "support/status.h"
#include "support/text.h"
#include "support/uuid.h"

namespace hone::cli {
namespace {

absl::StatusOr<double> BudgetSeconds(const std::string& text) {
  absl::Duration budget;
  if (!absl::ParseDuration(text, &budget) || budget <= absl::ZeroDuration() ||
      budget == absl::InfiniteDuration()) {
    return InvalidArgument("budget: ", Quoted(text),
                           " is not a duration above zero; write 500ms, 30s, 5m or 1h30m");
  }
  return absl::ToDoubleSeconds(budget);
}

absl::StatusOr<int32_t> TrialLimit(const std::string& text) {
  int32_t trials = 0;
  if (absl::SimpleAtoi(text, &trials) && trials > 0) return trials;
  return InvalidArgument("trials: ", Quoted(text), " is not a whole number above zero");
}

absl::Status CheckSyntax(const Arguments& arguments) {
  for (const auto& text : arguments.spaces) HONE_RETURN_IF_ERROR(ParseSpace(text).status());
  for (const auto& text : arguments.configs) HONE_RETURN_IF_ERROR(ParseConfig(text).status());
  return absl::OkStatus();
}

template <typename Request>
Request RequestFor(const Arguments& arguments, const std::vector<WorkloadRow>& rows) {
  Request request;
  for (const WorkloadRow& row : rows) *request.add_problems() = ToProto(row.problem);
  request.set_device(arguments.device);
  return request;
}

}  // namespace

absl::StatusOr<Problem> ProblemOf(const Arguments& arguments) {
  if (!arguments.shape) return InvalidArgument("no problem; give MxNxK, such as 4096x4096x4096");
  return ProblemFromShape(*arguments.shape, arguments.fields);
}

absl::StatusOr<std::vector<WorkloadRow>> RowsOf(const Arguments& arguments) {
  if (arguments.shape.has_value() == arguments.workload.has_value()) {
    return InvalidArgument("give either a shape, such as 4096x4096x4096, or --workload FILE");
  }
  if (arguments.shape) {
    HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemOf(arguments));
    return std::vector<WorkloadRow>{{.problem = problem}};
  }
  HONE_ASSIGN_OR_RETURN(Workload workload, ReadWorkload(*arguments.workload, arguments.fields));
  if (!workload.warnings.empty()) {
    std::cerr << "hone: " << OneLine(*arguments.workload) << ": "
              << absl::StrJoin(workload.warnings, "; ") << "\n";
  }
  return std::move(workload.rows);
}

absl::StatusOr<v1::TuneRequest> TuneRequestOf(const Arguments& arguments,
                                              const std::vector<WorkloadRow>& rows) {
  HONE_RETURN_IF_ERROR(CheckSyntax(arguments));
  auto request = RequestFor<v1::TuneRequest>(arguments, rows);
  v1::SearchOptions& options = *request.mutable_options();
  if (arguments.budget) {
    HONE_ASSIGN_OR_RETURN(const double seconds, BudgetSeconds(*arguments.budget));
    request.set_budget_s(seconds);
  }
  if (arguments.trials) {
    HONE_ASSIGN_OR_RETURN(const int32_t trials, TrialLimit(*arguments.trials));
    options.set_max_trials(trials);
  }
  options.mutable_families()->Assign(arguments.families.begin(), arguments.families.end());
  options.mutable_spaces()->Assign(arguments.spaces.begin(), arguments.spaces.end());
  options.set_exhaustive(arguments.exhaustive);
  options.set_force(arguments.force);
  options.set_sustained(arguments.sustained);
  return request;
}

absl::StatusOr<v1::BenchRequest> BenchRequestOf(const Arguments& arguments,
                                                const std::vector<WorkloadRow>& rows) {
  HONE_RETURN_IF_ERROR(CheckSyntax(arguments));
  auto request = RequestFor<v1::BenchRequest>(arguments, rows);
  request.mutable_configs()->Assign(arguments.configs.begin(), arguments.configs.end());
  request.mutable_spaces()->Assign(arguments.spaces.begin(), arguments.spaces.end());
  request.set_sustained(arguments.sustained);
  return request;
}

v1::LookupRequest LookupRequestOf(const Arguments& arguments,
                                  const std::vector<WorkloadRow>& rows) {
  auto request = RequestFor<v1::LookupRequest>(arguments, rows);
  request.set_plan_version(kPlanVersion);
  request.set_tune_on_miss(arguments.tune_on_miss);
  return request;
}

absl::StatusOr<v1::Device> FindDevice(const std::vector<v1::Device>& devices,
                                      const std::string& id) {
  std::vector<std::string> ids;
  for (const v1::Device& device : devices) {
    if (id.empty() || id == device.id() || SameUuid(id, device.uuid())) return device;
    ids.push_back(device.id());
  }
  return InvalidArgument("device: there is no ", Quoted(id), "; use ", absl::StrJoin(ids, " or "));
}

}  // namespace hone::cli
