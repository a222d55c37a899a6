#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/v1/job.pb.h"
#include "kernels/problem/subject_key.h"
#include "tuning_db/rows.h"

namespace hone {

// One device's trials and choices. Thread-safe.
class Store {
 public:
  virtual ~Store() = default;

  // What a trial of this family would be measured under now.
  virtual v1::Environment EnvironmentOf(absl::string_view family) const = 0;

  // Oldest first.
  virtual absl::StatusOr<std::vector<StoredTrial>> Trials(const SubjectKey& key) = 0;
  // Saves the job's progress with it.
  virtual absl::Status AddTrial(const SubjectKey& key, const v1::Trial& trial,
                                const v1::Job& job) = 0;

  virtual v1::Choice Lookup(const SubjectKey& key) const = 0;
  // The choices of the subjects that are most like this one, the nearest first. `count` limits
  // those that have other sizes.
  virtual std::vector<v1::Choice> Nearest(const SubjectKey& key, size_t count) const = 0;
  // The choice that makes the job's search needless, if there is one.
  virtual absl::StatusOr<std::optional<v1::Choice>> Settled(const SubjectKey& key,
                                                            const v1::Job& job) const = 0;
  virtual absl::StatusOr<bool> IsRevoked(const SubjectKey& key, const v1::Config& config) const = 0;
  // Stops serving the subject's choice, if it is of this config and was verified against other
  // answers than the key's.
  virtual absl::Status Retract(const SubjectKey& key, const v1::Config& config) = 0;
  // Returns it as a look-up would; or the subject's pinned choice, which stays.
  virtual absl::StatusOr<v1::Choice> Add(const SubjectKey& key, v1::Choice choice,
                                         const ChoiceFiles& files) = 0;
};

// The trials of a subject that brings its own answers hold only for those.
inline v1::Environment WithUpload(v1::Environment environment, const SubjectKey& key) {
  if (!key.upload().empty()) environment.set_source_hash(key.upload());
  return environment;
}

// Whether times that were taken under one count under the other.
inline bool SameEnvironment(const v1::Environment& a, const v1::Environment& b) {
  return a.power_limit_w() == b.power_limit_w() && a.driver() == b.driver() &&
         a.compiler() == b.compiler() && a.library() == b.library() &&
         a.source_hash() == b.source_hash();
}

}  // namespace hone
