#pragma once

#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/search/candidate.h"
#include "server/telemetry/elapsed_time.h"

namespace hone {

struct JobListener {
  std::function<void(const v1::Job&)> report;
  std::function<void()> offer_turn;
};

// A job's turn on its device: trials, committed as they end, and progress. What tuning and
// benching share. Every method may end with CANCELLED, or with an error that MeansLater().
class JobRun {
 public:
  JobRun(const SearchTools& tools, SharedSubject subject, v1::Job job, std::stop_token stop,
         JobListener listener);

  // For trying this job's candidates at its subject's low edge, and null if it has none. It stores
  // and reports nothing.
  std::unique_ptr<JobRun> AtLowEdge() const;

  // Its trials from here on are not stored.
  void KeepTrialsToItself() { stores_trials_ = false; }

  // Starts the search, unless it has to wait for the device's other users.
  absl::Status Begin();

  // Loads the subject's stored trials, which Try() then does not repeat. Returns, the fastest
  // first, the verified ones that no longer count: they are stale, or the job is forced.
  absl::StatusOr<std::vector<v1::Trial>> Recall();

  // The latest trial of each config that counts, by the config's text.
  const absl::flat_hash_map<std::string, v1::Trial>& trials() const { return trials_; }

  // Sets the subject up on the device, and verifies its reference config if it has one. Returns its
  // landmarks or the vendor's configs, the baseline first.
  absl::StatusOr<std::vector<Candidate>> Prepare();

  // The same, but it tries them and returns the first that is right, if any.
  absl::StatusOr<std::optional<Candidate>> FindBaseline();

  Candidate Start(Estimate estimate) const;

  // The position of the first candidate that is ready, or nothing if none is within `timeout`.
  absl::StatusOr<std::optional<size_t>> AwaitAny(std::span<const Candidate> candidates,
                                                 absl::Duration timeout);

  // These wait for the candidate's build. Sampling ends early if it is clearly slower than
  // `best_time_us`, where zero means no such bar.
  absl::StatusOr<v1::Trial> Try(const Candidate& candidate, double best_time_us);
  absl::StatusOr<worker::Contender> Contender(const Candidate& candidate);

  // Commits a trial that was made by other means than Try().
  absl::Status Commit(v1::Trial& trial);

  // For a point at which the job has made progress, and would lose none by being stopped.
  void OfferTurn() const { listener_.offer_turn(); }

  void Report();
  void SetState(v1::JobState state);
  void SetBaselineTime(double time_us);

  // Infinite if the job has no budget.
  absl::Duration Budget() const;
  absl::Duration TimeLeft() const;

  const SearchTools& tools() const { return tools_; }
  const SharedSubject& subject() const { return subject_; }
  const SubjectKey& key() const { return key_; }
  bool IsVendors(absl::string_view family) const { return subject_->TraitsOf(family).is_vendor(); }
  const Target& target() const { return target_; }
  const v1::Job& job() const { return job_; }
  Measurer& measurer() { return *measurer_; }

 private:
  v1::Environment EnvironmentOf(const v1::Trial& trial) const;
  absl::Status SetReference(const Candidate& reference);
  void Remember(const v1::Trial& trial);

  const SearchTools& tools_;
  const SharedSubject subject_;
  const SubjectKey key_;
  const Target target_;
  const std::stop_token stop_;
  const JobListener listener_;
  const absl::Duration earlier_turns_;
  const ElapsedTime this_turn_;
  v1::Job job_;
  const std::unique_ptr<Measurer> measurer_;
  std::vector<Candidate> landmarks_;  // From Begin() on, so that they are compiled first.
  bool stores_trials_ = true;
  absl::flat_hash_map<std::string, v1::Trial> trials_;
};

}  // namespace hone
