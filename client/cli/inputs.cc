#include "client/cli/inputs.h"

#include <algorithm>
#include <iostream>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/cli/kernel_input.h"
#include "client/cli/output/table.h"
#include "client/workloads/step.h"
#include "kernels/families/config.h"
#include "kernels/runtime/plan/call.h"
#include "support/status.h"
#include "support/text.h"
#include "support/uuid.h"

namespace hone::cli {
namespace {

constexpr size_t kMaxUntunableNamed = 20;

void Warn(const std::string& file, absl::string_view warning) {
  std::cerr << OneLine(absl::StrCat("hone: ", file, ": ", warning)) + "\n";
}

void NameUntunable(const std::string& file, const std::vector<UntunableRow>& rows) {
  const size_t named = std::min(rows.size(), kMaxUntunableNamed);
  for (const UntunableRow& row : std::span(rows).first(named)) {
    Warn(file, absl::StrCat("leaving out ", row.name, row.name.empty() ? "" : " ", row.text, ": ",
                            LineAndReason(row)));
  }
  if (named == rows.size()) return;
  Warn(file, absl::StrCat("leaving out ", Counted(rows.size() - named, "more problem"),
                          "; `hone workload` lists them all"));
}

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
Request RequestFor(const Arguments& arguments, const std::vector<Row>& rows) {
  Request request;
  for (const Row& row : rows) *request.add_problems() = ToProto(row.subject);
  request.set_device(arguments.device);
  return request;
}

std::vector<Row> Weighed(std::vector<WorkloadRow> listed) {
  const std::vector<double> weights = WeightsOf(listed);
  std::vector<Row> rows;
  for (WorkloadRow& each : listed) {
    rows.push_back({std::move(each.name), std::move(each.problem), each.count, std::move(each.uses),
                    weights[rows.size()]});
  }
  return rows;
}

}  // namespace

ModelOptions ModelOptionsOf(const Arguments& arguments) {
  return {arguments.tokens, arguments.tensor_parallel, arguments.expert_parallel, arguments.forms,
          arguments.trust_remote_code};
}

absl::StatusOr<Problem> ProblemOf(const Arguments& arguments) {
  if (!arguments.shape) return InvalidArgument("no problem; give MxNxK, such as 4096x4096x4096");
  return ProblemFromShape(*arguments.shape, arguments.fields);
}

absl::StatusOr<SubjectKey> SubjectKeyOf(const Arguments& arguments) {
  if (!arguments.kernel_file) {
    HONE_ASSIGN_OR_RETURN(Problem problem, ProblemOf(arguments));
    return SubjectKey(std::move(problem));
  }
  HONE_ASSIGN_OR_RETURN(const Row row, RowOfKernel(arguments));
  return row.subject;
}

absl::StatusOr<Workload> WorkloadOf(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(Workload workload, ReadWorkload(*arguments.workload, arguments.fields,
                                                        ModelOptionsOf(arguments)));
  for (const std::string& warning : workload.warnings) Warn(*arguments.workload, warning);
  return workload;
}

absl::StatusOr<std::vector<Row>> RowsOf(const Arguments& arguments) {
  if (arguments.kernel_file) {
    HONE_ASSIGN_OR_RETURN(const Row row, RowOfKernel(arguments));
    return std::vector{row};
  }
  if (arguments.shape.has_value() == arguments.workload.has_value()) {
    return InvalidArgument(
        "give either a shape, such as 4096x4096x4096, --workload FILE or --kernel FILE");
  }
  if (arguments.shape) {
    if (ModelOptionsOf(arguments).empty()) {
      HONE_ASSIGN_OR_RETURN(auto pieces, RowsOfShape(*arguments.shape, arguments.fields));
      return Weighed(std::move(pieces));
    }
    return InvalidArgument("--tokens and a model's other flags need --workload with a model; ",
                           "a shape's M may be a range, as in 1..8192x4096x4096");
  }
  HONE_ASSIGN_OR_RETURN(Workload workload, WorkloadOf(arguments));
  NameUntunable(*arguments.workload, workload.untunable);
  if (workload.rows.empty())
    return InvalidArgument(*arguments.workload, ": none of its problems can be tuned");
  return Weighed(std::move(workload.rows));
}

std::string LineAndReason(const UntunableRow& row) {
  return row.line == 0 ? row.reason : absl::StrCat("line ", row.line, ": ", row.reason);
}

absl::Status CheckNoProblems(const Arguments& arguments, absl::string_view flag) {
  if (!arguments.shape && !arguments.workload && arguments.fields.empty() &&
      ModelOptionsOf(arguments).empty()) {
    return absl::OkStatus();
  }
  return InvalidArgument(flag, " finds its own problems; give no shape, workload or problem flag");
}

absl::StatusOr<v1::TuneRequest> TuneRequestOf(const Arguments& arguments,
                                              const std::vector<Row>& rows) {
  HONE_RETURN_IF_ERROR(CheckSyntax(arguments));
  auto request = RequestFor<v1::TuneRequest>(arguments, rows);
  request.set_keep_going(arguments.workload || arguments.stale);
  if (arguments.workload) {
    for (const Row& row : rows) request.add_weights(row.weight);
  }
  v1::SearchOptions& options = *request.mutable_options();
  if (arguments.budget) {
    HONE_ASSIGN_OR_RETURN(const double seconds, BudgetSeconds(*arguments.budget));
    request.set_budget_s(seconds);
  }
  if (arguments.trials) {
    HONE_ASSIGN_OR_RETURN(const int32_t trials, TrialLimit(*arguments.trials));
    options.set_max_trials(trials);
  }
  if (int32_t seed = 0; arguments.seed) {
    if (!absl::SimpleAtoi(*arguments.seed, &seed))
      return InvalidArgument("seed: ", Quoted(*arguments.seed), " is not a whole number");
    options.set_seed(seed);
  }
  options.mutable_families()->Assign(arguments.families.begin(), arguments.families.end());
  options.mutable_spaces()->Assign(arguments.spaces.begin(), arguments.spaces.end());
  options.set_exhaustive(arguments.exhaustive);
  options.set_force(arguments.force);
  options.set_sustained(arguments.sustained);
  return request;
}

absl::StatusOr<v1::BenchRequest> BenchRequestOf(const Arguments& arguments,
                                                const std::vector<Row>& rows) {
  HONE_RETURN_IF_ERROR(CheckSyntax(arguments));
  auto request = RequestFor<v1::BenchRequest>(arguments, rows);
  request.mutable_configs()->Assign(arguments.configs.begin(), arguments.configs.end());
  request.mutable_spaces()->Assign(arguments.spaces.begin(), arguments.spaces.end());
  request.set_sustained(arguments.sustained);
  return request;
}

v1::LookupRequest LookupRequestOf(const Arguments& arguments, const std::vector<Row>& rows) {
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
