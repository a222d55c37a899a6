#include "server/jobs/renewer.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "server/search/verify.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/log.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// A fleet can bring an old choice back at any time.
constexpr std::chrono::seconds kLookInterval(1);
constexpr std::chrono::seconds kMaxCatchUpTime(30);
constexpr absl::Duration kStopPoll = absl::Milliseconds(50);

JobAction Renewal(Catalog& catalog, const v1::Choice& withdrawn) {
  return [&catalog, withdrawn](JobRun& run, std::optional<v1::Choice>& /*result*/) {
    HONE_ASSIGN_OR_RETURN(Rebuilt rebuilt, Rebuild(run, withdrawn));
    return catalog.Renew(run.tools().device, run.key(), withdrawn, std::move(rebuilt.choice),
                         rebuilt.files);
  };
}

}  // namespace

Renewer::Renewer(const Devices& devices, Catalog& catalog, JobQueue& queue)
    : devices_(devices),
      catalog_(catalog),
      queue_(queue),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void Renewer::CatchUp() {
  std::unique_lock lock(mutex_);
  const int64_t request = ++requested_;
  changed_.notify_all();
  changed_.wait_for(lock, kMaxCatchUpTime, [&] { return released_ >= request; });
}

void Renewer::Release(int64_t requests) {
  const std::lock_guard lock(mutex_);
  released_ = std::max(released_, std::min(requests, requested_));
  changed_.notify_all();
}

void Renewer::Work(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, kLookInterval, [this] { return requested_ > released_; });
    const int64_t requests = requested_;
    lock.unlock();
    RenewNew(stop);
    Release(requests);
  }
}

void Renewer::RenewNew(const std::stop_token& stop) {
  std::map<std::string, Order> orders;
  int count = 0;
  for (const auto& [id, choice] : catalog_.index().Withdrawn(last_id_)) {
    last_id_ = id;
    const v1::Device* const device = devices_.BestOf(choice.device_class());
    const absl::StatusOr<Problem> problem = ProblemFromProto(choice.problem());
    if (device == nullptr || !problem.ok()) continue;
    orders[device->id()].problems.push_back(
        {.index = count++, .subject = SubjectOf(*problem), .action = Renewal(catalog_, choice)});
  }
  if (count == 0) return;
  Log(LogLevel::kWarning, "renewing ", Counted(count, "choice"),
      " whose binaries have a fault that this version fixes; they are not served until then");
  Inbox inbox(count);
  const absl::Cleanup withdraw = [&] { queue_.Withdraw(inbox); };
  for (auto& [device, order] : orders) {
    order.device = device;
    order.caller.set_name("honed");
    if (const absl::Status status = queue_.Submit(order, inbox); !status.ok())
      return Log(LogLevel::kError, "cannot renew them: ", status.message());
  }
  while (!inbox.drained() && !stop.stop_requested() && !queue_.closed()) {
    const std::optional<Inbox::News> news = inbox.Take(kStopPoll);
    const auto* job = news ? std::get_if<v1::Job>(&news->event) : nullptr;
    if (job != nullptr && job->state() == v1::JOB_STATE_WAITING)
      Release(std::numeric_limits<int64_t>::max());
  }
}

}  // namespace hone
