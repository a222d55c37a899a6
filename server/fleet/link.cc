#include "server/fleet/link.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "hone/fleet/fleet.pb.h"
#include "kernels/runtime/choice/choice_index.h"
#include "server/telemetry/log.h"
#include "support/pause.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr absl::Duration kRetryTime = absl::Milliseconds(250);
// Long enough to move to another server of the cluster.
constexpr absl::Duration kMaxUnconnected = absl::Seconds(3);

}  // namespace

Link::Link(FleetSettings settings, std::string id, const Devices& devices)
    : settings_(std::move(settings)),
      id_(std::move(id)),
      devices_(devices),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

std::shared_ptr<Broker> Link::broker() const {
  const std::lock_guard lock(mutex_);
  return broker_ != nullptr && !broker_->closed() ? broker_ : nullptr;
}

bool Link::away() const {
  const bool connected = broker() != nullptr;
  const std::lock_guard lock(mutex_);
  return connected ? since_answer_.Read() > settings_.patience
                   : since_connected_.Read() > kMaxUnconnected;
}

absl::StatusOr<std::vector<v1::Device>> Link::Roster() const {
  const std::shared_ptr<Broker> connected = broker();
  if (connected == nullptr) return absl::UnavailableError("the fleet's broker is away");
  HONE_ASSIGN_OR_RETURN(const auto announcements, connected->Announcements());
  const std::map<std::string, std::string> latest(announcements.rbegin(), announcements.rend());
  std::vector<v1::Device> roster;
  for (const auto& [id, bytes] : latest) {
    fleet::Presence presence;
    if (id == id_ || !presence.ParseFromString(bytes)) continue;
    for (const v1::Device& device : presence.devices())
      roster.emplace_back(device).set_id(KeyOf(device.device_class()));
  }
  std::ranges::stable_sort(roster, {}, &v1::Device::node);
  return roster;
}

absl::StatusOr<v1::Device> Link::Find(absl::string_view device_class) const {
  const absl::StatusOr<std::vector<v1::Device>> roster = Roster();
  if (!roster.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("device: this node has no ", Quoted(device_class),
                     ", and cannot ask the others: ", roster.status().message()));
  }
  std::set<std::string> known;
  for (const v1::Device& device : *roster) {
    if (device.id() == CanonicalClassKey(device_class)) return device;
    known.insert(device.id());
  }
  return InvalidArgument("device: no node has a ", Quoted(device_class),
                         known.empty() ? "" : "; the others have " + absl::StrJoin(known, ", "));
}

void Link::Leave() {
  thread_.request_stop();
  thread_.join();
  const std::shared_ptr<Broker> connected = broker();
  if (connected == nullptr) return;
  connected->Announce(id_, "").IgnoreError();  // It expires otherwise.
  connected->Close();
}

void Link::Work(const std::stop_token& stop) {
  absl::Status told = absl::UnknownError("");
  ElapsedTime since_beat;
  absl::Duration retry = kRetryTime;
  do {
    if (broker() != nullptr) {
      const std::lock_guard lock(mutex_);
      since_connected_ = {};
      if (told.ok() && since_beat.Read() < beat()) continue;
    }
    const absl::Status status = Beat();
    since_beat = {};
    retry = status.ok() || broker() != nullptr ? kRetryTime : std::min(retry * 1.2, beat() / 2);
    if (std::exchange(told, status) == status) continue;
    if (status.ok()) {
      Log(LogLevel::kInfo, "in the fleet as ", settings_.name);
    } else {
      Log(LogLevel::kWarning, "cannot reach the fleet's broker: ", status.message());
    }
  } while (Pause(stop, retry));
}

absl::Status Link::Beat() {
  std::shared_ptr<Broker> connected = broker();
  if (connected == nullptr) {
    HONE_ASSIGN_OR_RETURN(connected, Broker::Connect(settings_));
  }
  fleet::Presence presence;
  for (const v1::Device& device : devices_.all()) {
    v1::Device& shown = *presence.add_devices() = device;
    shown.set_fault(devices_.FaultOf(device));
    shown.set_node(settings_.name);
  }
  const absl::Status status = connected->Announce(id_, presence.SerializeAsString());
  // Its server may be cut off from the others, or the bucket gone.
  if (!status.ok() && away()) connected->Close();
  HONE_RETURN_IF_ERROR(status);
  const std::lock_guard lock(mutex_);
  broker_ = connected;
  since_connected_ = since_answer_ = {};
  return absl::OkStatus();
}

}  // namespace hone
