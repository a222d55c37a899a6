// Any bytes, in any of the formats, are refused or give checked rows with usable weights.
#include "client/workloads/workload.h"

#include <cmath>

#include "client/workloads/step.h"
#include "tests/fuzz/checks.h"

namespace hone::fuzz {
namespace {

void Check(const absl::StatusOr<Workload>& workload) {
  if (IsRefused(workload)) return;
  Require(!workload->rows.empty() || !workload->untunable.empty());
  for (const WorkloadRow& row : workload->rows) {
    Require(row.count >= 0 && ProblemFromProto(ToProto(row.problem)).value() == row.problem);
  }
  for (const UntunableRow& row : workload->untunable) Require(!row.reason.empty());
  for (const double weight : WeightsOf(workload->rows))
    Require(weight > 0 && std::isfinite(weight));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Check(ParseWorkload(TextOf(data, size)));
  Check(ParseWorkload(TextOf(data, size), {{"dtype", "f16"}}, {"1,9..20", "2", "2"}));
  return 0;
}

}  // namespace hone::fuzz
