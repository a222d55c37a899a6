// The formats that list problems, one to a row or object.
#pragma once

#include <optional>

#include "client/workloads/builder.h"
#include "client/workloads/records.h"

namespace hone {

// hone's own. An object may hold its problem's fields itself, or under "problem".
absl::Status ReadOwnCsv(CsvRecords& table, WorkloadBuilder& builder);
absl::Status ReadOwnJson(int64_t line, const FieldValues& record, WorkloadBuilder& builder);

// The CUTLASS profiler's CSV, and an object of the problem list for CUTLASS's heuristics.
bool IsCutlassCsv(const CsvRecords& table);
absl::Status ReadCutlassCsv(CsvRecords& table, WorkloadBuilder& builder);
bool IsCutlassJson(const FieldValues& record);
absl::Status ReadCutlassJson(int64_t line, const FieldValues& record, WorkloadBuilder& builder);

// PyTorch's TunableOp files. The reader stands at the first line that is theirs.
std::optional<CsvReader> FindTunableOps(absl::string_view text);
absl::Status ReadTunableOps(CsvReader& reader, WorkloadBuilder& builder);

}  // namespace hone
