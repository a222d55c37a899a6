// What every format's reader feeds: it checks, splits and merges problems.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/workloads/problem_fields.h"
#include "client/workloads/use.h"

namespace hone {

struct Workload;

// Different problems, after merging.
inline constexpr int kMaxWorkloadRows = 100'000;
// Sums stop here, so that a JSON reader's double holds any count.
inline constexpr int64_t kMaxCount = 1'000'000'000'000'000;

// A problem as a file states it.
struct Entry {
  FieldValues fields;
  std::string name;
  int64_t count = 1;
  std::string obstacle;    // Why it cannot be tuned, where the fields cannot show that.
  std::optional<Use> use;  // A model's range is a piece already, and is not split.

  // Leaves out the types that A's implies, so that they follow a --dtype.
  void SetTypes(const std::string& a, const std::string& b, const std::string& d);
};

absl::Status OnLine(int64_t line, const absl::Status& status);

class WorkloadBuilder {
 public:
  // Both must outlive it.
  WorkloadBuilder(const FieldValues& overrides, Workload& workload)
      : overrides_(overrides), workload_(workload) {}

  // For what people write: a malformed entry is an error, which does not name the line.
  absl::Status Add(int64_t line, const Entry& entry);

  // For what programs write: a malformed entry is skipped, and any type's name is believed. Fails
  // only when the workload is full.
  absl::Status AddOrSkip(int64_t line, const absl::StatusOr<Entry>& entry);

  void Skip(int64_t line, const absl::Status& cause);

  // Keeps the first few different warnings, and counts the rest.
  void Warn(const std::string& warning);

  bool Overrides(const std::string& field) const { return overrides_.contains(field); }

  // Fails if there is no row: with the first skipped line's cause, else with `if_empty`.
  absl::Status Finish(absl::string_view if_empty);

 private:
  absl::Status AddPieces(int64_t line, const Entry& entry, bool traced);
  absl::Status AddPiece(int64_t line, const Entry& entry, const v1::Problem& message);
  absl::Status CheckSize() const;

  const FieldValues& overrides_;
  Workload& workload_;
  // Positions in the workload's lists, by the problem's text.
  std::map<std::string, size_t> rows_;
  std::map<std::string, size_t> untunable_;
  absl::Status first_skipped_;
  int64_t dropped_warnings_ = 0;
};

}  // namespace hone
