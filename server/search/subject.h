// All that a search knows of what it tunes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/v1/job.pb.h"
#include "hone/worker/worker.pb.h"
#include "kernels/families/knob.h"
#include "kernels/families/target.h"
#include "kernels/problem/subject_key.h"

namespace hone {

class Subject;
struct SearchTools;

using SharedSubject = std::shared_ptr<const Subject>;

// One job's way through a subject's configs. Its last five methods are those of SearchPolicy.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // A config from an earlier job, if this one may consider it.
  virtual std::optional<Estimate> Adopt(absl::string_view text) const = 0;
  // The same question for a complete config.
  virtual bool Contains(const Config& config) const = 0;
  // Whether it has any to try beside the vendor's.
  virtual bool HasConfigs() const = 0;
  // How many should be out while a GPU is timed. Of the `out` that are now, `ready` are compiled.
  virtual size_t Width(size_t compilers, size_t out, size_t ready) const = 0;

  virtual std::optional<Estimate> Next() = 0;
  virtual void Record(const Estimate& tried, std::optional<double> time_us) = 0;
  virtual bool IsWorthTrying(const Config& config) const = 0;
  virtual void Withdraw(const Config& config) = 0;
  virtual bool IsWorthWaiting() const = 0;
  // Whether it came early only because it was at hand. No budget ends a search that has no other.
  virtual bool IsStopgap(const Estimate& /*tried*/) const { return false; }
};

// It never changes, and is thread-safe.
class Subject {
 public:
  // What one call takes.
  struct Demand {
    int64_t bytes = 0;
    double flops = 0;  // Zero if they are not known.
  };

  // Configs to try before the search, the baseline first.
  struct Landmarks {
    std::optional<Config> reference;  // Its outputs are the right ones.
    std::optional<Config> usual;
  };

  virtual ~Subject() = default;

  virtual SubjectKey key() const = 0;
  virtual Demand demand() const = 0;
  virtual double default_budget_s() const = 0;
  virtual Landmarks landmarks() const { return {}; }
  // Sets what a worker needs to know of it.
  virtual void Describe(worker::Task& task) const = 0;

  // For a range, the same subject at the least of its sizes. Otherwise null.
  virtual SharedSubject LowEdge() const { return nullptr; }

  // Why it cannot be searched with these options, if it cannot. This is quick.
  virtual absl::Status Check(const Target& target, const v1::SearchOptions& options) const = 0;

  // `outdated` has the verified trials that no longer count, the fastest first. The subject and the
  // tools must outlive the result.
  virtual absl::StatusOr<std::unique_ptr<Strategy>> Search(
      const SearchTools& tools, const v1::Job& job,
      const std::vector<v1::Trial>& outdated) const = 0;

  // The legal configs of the options' spaces.
  virtual absl::StatusOr<std::vector<Config>> ConfigsIn(const Target& target,
                                                        const v1::SearchOptions& options) const = 0;
  // What would run with no tuning.
  virtual absl::StatusOr<Config> FirstGuess(const Target& target) const = 0;
  // Infers what a config leaves out, and checks it.
  virtual absl::StatusOr<Config> Complete(const Target& target, const Config& config) const = 0;

  virtual FamilyTraits TraitsOf(absl::string_view family) const = 0;

  // The rest take a complete config.

  // Whether it may be served, and not only timed.
  virtual absl::Status CheckMayServe(const Target& target, const Config& config) const = 0;
  // With no architecture. Nothing if there is nothing to compile.
  virtual std::optional<worker::CompileRequest> Source(const Target& target,
                                                       const Config& config) const = 0;
  // Why a binary is not worth a trial. Empty if it is.
  virtual std::string Objection(const worker::CompileReply& build) const = 0;
  virtual v1::Plan Plan(const Target& target, const Config& config,
                        const worker::CompileReply& build) const = 0;
  virtual bool NeedsScratch(const v1::Plan& plan) const = 0;
};

}  // namespace hone
