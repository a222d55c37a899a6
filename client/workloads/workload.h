// Files that list problems, or from which problems follow. docs/workloads.md has the formats.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/workloads/problem_fields.h"
#include "client/workloads/use.h"
#include "hone/v1/problem.pb.h"
#include "kernels/problem/problem.h"

namespace hone {

// Of any file but a cuBLASLt log or a profiler's trace.
inline constexpr int64_t kMaxWorkloadBytes = 64 << 20;

struct WorkloadRow {
  std::string name;
  Problem problem;
  int64_t count = 1;      // How often the user's program runs it; for a model, in one step.
  std::vector<Use> uses;  // Empty unless it is a model's.
};

// A well-formed problem that no kernel takes.
struct UntunableRow {
  std::string name;
  v1::Problem problem;  // With every default filled in.
  std::string text;     // As the command line would state it.
  int64_t count = 1;
  int64_t line = 0;  // The first that holds it. Zero for a model's.
  std::string reason;
};

// It has at least one row of either kind. Equal problems are merged, and ranges of M are in pieces.
struct Workload {
  std::vector<WorkloadRow> rows;
  std::vector<UntunableRow> untunable;
  std::vector<std::string> warnings;
};

// The flags that only a model takes.
struct ModelOptions {
  std::optional<std::string> tokens;
  std::optional<std::string> tensor_parallel;
  std::optional<std::string> expert_parallel;
  std::optional<std::string> forms;
  bool trust_remote_code = false;

  bool empty() const {
    return !tokens && !tensor_parallel && !expert_parallel && !forms && !trust_remote_code;
  }
};

// Tells the format by the content. `overrides` apply to every row. An error names the line. It
// starts no process, so it refuses a model that needs Python.
absl::StatusOr<Workload> ParseWorkload(absl::string_view text, const FieldValues& overrides = {},
                                       const ModelOptions& model = {});

// Streams a log or a trace, and reads a pipe or a gzipped file too. `path` may also be a
// model's folder or name. An error also names the file.
absl::StatusOr<Workload> ReadWorkload(const std::filesystem::path& path,
                                      const FieldValues& overrides, const ModelOptions& model = {});

// The one row of MxNxK, or the pieces of its range.
absl::StatusOr<std::vector<WorkloadRow>> RowsOfShape(absl::string_view shape,
                                                     const FieldValues& fields);

}  // namespace hone
