// Any bytes, as a shape, a workload or a message, are refused or give problems in canonical form.
#include "client/workloads/workload.h"
#include "tests/fuzz/checks.h"

namespace hone::fuzz {
namespace {

void Check(const absl::StatusOr<Problem>& problem) {
  if (IsRefused(problem)) return;
  Require(ProblemFromProto(ToProto(*problem)).value() == *problem);
  Require(SpanBytes(*problem) >= 0 && !ToString(*problem).empty());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Check(ProblemFromShape(TextOf(data, size), {}));
  if (const absl::StatusOr<Workload> workload = ParseWorkload(TextOf(data, size));
      !IsRefused(workload)) {
    for (const WorkloadRow& row : workload->rows) Check(row.problem);
  }
  const google::protobuf::LogSilencer silence;
  if (v1::Problem message; message.ParseFromArray(data, static_cast<int>(size))) {
    Check(ProblemFromProto(message));
  }
  return 0;
}

}  // namespace hone::fuzz
