// Files that list problems.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/workloads/problem_fields.h"
#include "kernels/problem/problem.h"

namespace hone {

inline constexpr int kMostWorkloadRows = 100'000;
inline constexpr int64_t kMostWorkloadBytes = 64 << 20;

struct WorkloadRow {
  std::string name;
  Problem problem;
  int32_t count = 1;  // How often the user's program runs it.
};

struct Workload {
  std::vector<WorkloadRow> rows;  // At least one.
  std::vector<std::string> warnings;
};

// Reads hone's CSV. `overrides` apply to every row. An error names the line.
absl::StatusOr<Workload> ParseWorkload(absl::string_view text, const FieldValues& overrides = {});

// An error also names the file.
absl::StatusOr<Workload> ReadWorkload(const std::filesystem::path& path,
                                      const FieldValues& overrides);

}  // namespace hone
