// From the texts of the command line to checked values. Errors are INVALID_ARGUMENT.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/row.h"
#include "client/workloads/workload.h"
#include "hone/v1/service.pb.h"

namespace hone::cli {

ModelOptions ModelOptionsOf(const Arguments& arguments);

absl::StatusOr<Problem> ProblemOf(const Arguments& arguments);

// Needs `arguments.workload`. Its warnings go to standard error.
absl::StatusOr<Workload> WorkloadOf(const Arguments& arguments);

// For a verb that takes one shape, whose range stays whole, or a kernel.
absl::StatusOr<SubjectKey> SubjectKeyOf(const Arguments& arguments);

// The kernel's row, the shape's, or the workload's tunable ones: at least one. The others are named
// on standard error.
absl::StatusOr<std::vector<Row>> RowsOf(const Arguments& arguments);

// For a verb that otherwise takes every choice.
inline bool NamesRows(const Arguments& arguments) {
  return arguments.workload || arguments.kernel_file;
}

// "line 7: no kernel multiplies e4m3"
std::string LineAndReason(const UntunableRow& row);

// Fails if the command line names a problem, a workload or any of their fields beside `flag`.
absl::Status CheckNoProblems(const Arguments& arguments, absl::string_view flag);

absl::StatusOr<v1::TuneRequest> TuneRequestOf(const Arguments& arguments,
                                              const std::vector<Row>& rows);
absl::StatusOr<v1::BenchRequest> BenchRequestOf(const Arguments& arguments,
                                                const std::vector<Row>& rows);
v1::LookupRequest LookupRequestOf(const Arguments& arguments, const std::vector<Row>& rows);

// The device with this id or UUID, or the first one if `id` is empty.
absl::StatusOr<v1::Device> FindDevice(const std::vector<v1::Device>& devices,
                                      const std::string& id);

}  // namespace hone::cli
