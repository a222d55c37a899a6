// Verifying and timing the configs that a user names.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/search/job_run.h"

namespace hone {
namespace v1 {
class BenchResult;
}

// The complete, distinct configs that `configs` and the options' spaces name for a subject.
absl::StatusOr<std::vector<Config>> NamedConfigs(const Subject& subject, const Target& target,
                                                 std::span<const std::string> configs,
                                                 const v1::SearchOptions& options);

// Publishes a result for each named config; with none, for the subject's choice, else for its first
// guess. Every config is run anew. Its trial is stored, and no choice changes.
// Those that an earlier turn has `published` are left out.
absl::Status Bench(JobRun& run, std::span<const std::string> configs,
                   const std::set<std::string>& published,
                   absl::FunctionRef<void(const v1::BenchResult&)> publish);

}  // namespace hone
