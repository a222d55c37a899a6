#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>

#include "server/fleet/record.h"
#include "server/jobs/devices.h"
#include "server/search/verify.h"
#include "server/store/catalog.h"

namespace hone {

// What the fleet has decided for this node's classes of devices, and the way from there into the
// catalog. Revocations and pins take effect at once. A config is served only once this node has
// compiled and verified it, and until then the problem is unsettled. Thread-safe.
class Ledger {
 public:
  Ledger(std::string name, const Devices& devices, Database& database, Catalog& catalog,
         Metrics& metrics)
      : name_(std::move(name)),
        devices_(devices),
        database_(database),
        catalog_(catalog),
        metrics_(metrics) {}

  // Enters the changes that this node has made to its choices, which are then unsent.
  absl::Status NoteOwnChanges();

  // INVALID_ARGUMENT if the record is not sound. One of another class is ignored.
  absl::Status Merge(const fleet::Record& record);

  absl::StatusOr<fleet::Record> RecordOf(const v1::Device& device, const Problem& problem);

  // Each class has a queue of unsettled problems. The wait is false if a stop is requested.
  bool AwaitUnsettled(const v1::Device& device, const std::stop_token& stop);
  std::optional<Problem> TakeUnsettled(const v1::Device& device);
  void Queue(const v1::Device& device, const Problem& problem);

  absl::StatusOr<bool> IsSettled(const v1::Device& device, const Problem& problem);

  // Verifies entries of the run's problem, the best first, until one passes. One that fails is not
  // tried again before the next start.
  absl::Status Settle(JobRun& run);

 private:
  struct Subject {
    const v1::Device& device;
    Problem problem;
    ProblemKey key = KeyOf(device, problem);
  };

  // These need the catalog held.
  absl::Status CatchUp();
  absl::Status Note(const OwnChoice& own, std::map<ProblemKey, Subject>& touched);
  absl::StatusOr<fleet::Page> PageOf(const Subject& subject);
  // Serves the best that has been verified, and returns a better choice that has not.
  absl::StatusOr<std::optional<v1::Choice>> Reconcile(const Subject& subject,
                                                      const Rebuilt* rebuilt = nullptr);
  absl::StatusOr<std::vector<v1::Choice>> NewRevocations(const Subject& subject,
                                                         const fleet::Page& page,
                                                         const std::vector<v1::Choice>& history);
  absl::Status ReconcileOrQueue(const Subject& subject);

  absl::StatusOr<std::optional<v1::Choice>> Unverified(const Subject& subject);
  absl::Status Bar(const Subject& subject, v1::Choice choice);
  absl::Status Conclude(const Subject& subject, const v1::Choice& offered,
                        const absl::StatusOr<Rebuilt>& rebuilt);
  const Subject* Touch(const v1::DeviceClass& device_class, const v1::Problem& message,
                       std::map<ProblemKey, Subject>& touched) const;

  const std::string name_;
  const Devices& devices_;
  Database& database_;
  Catalog& catalog_;
  Metrics& metrics_;

  // The catalog's lock guards these three.
  bool resumed_ = false;
  std::atomic<int64_t> noted_revision_ = -1;
  std::set<std::string> rejected_;

  std::mutex queue_mutex_;
  std::condition_variable_any queued_;
  std::map<std::string, std::deque<Problem>> unsettled_;  // By class.
  std::set<ProblemKey> queued_keys_;
};

}  // namespace hone
