#include "server/fleet/fleet.h"

#include <deque>
#include <set>

#include "absl/strings/str_join.h"
#include "server/fleet/consumer.h"
#include "server/fleet/dispatcher.h"
#include "server/fleet/exchange.h"
#include "server/fleet/subjects.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// The name takes part, so that nodes whose databases are copies of one still differ.
absl::StatusOr<std::string> NodeId(const std::string& name, Database& database) {
  constexpr const char* kMark = "node";
  HONE_ASSIGN_OR_RETURN(std::string token, database.Mark(kMark));
  if (token.empty())
    database.SetMark(kMark, token = RandomToken()).IgnoreError();  // A new id does no harm.
  return subjects::Token(absl::StrCat(token, " ", name));
}

}  // namespace

struct Fleet::Parts {
  Ledger ledger;
  Link link;
  std::optional<Exchange> exchange;
  std::optional<Dispatcher> dispatcher;
  std::deque<Consumer> consumers;
};

absl::StatusOr<std::unique_ptr<Fleet>> Fleet::Join(const FleetSettings& settings,
                                                   const Devices& devices, Database& database,
                                                   Catalog& catalog, JobQueue& queue,
                                                   SharedLane& lane, Metrics& metrics,
                                                   const Limits& limits) {
  HONE_RETURN_IF_ERROR(Broker::Check(settings));
  HONE_ASSIGN_OR_RETURN(const std::string id, NodeId(settings.name, database));
  std::unique_ptr<Parts> parts(
      new Parts{{settings.name, devices, database, catalog, metrics}, {settings, id, devices}});
  parts->exchange.emplace(parts->link, devices, parts->ledger, database, metrics);
  parts->dispatcher.emplace(parts->link, devices, queue, lane, parts->ledger, catalog, metrics);
  for (const v1::Device& device : devices.all())
    parts->consumers.emplace_back(device, parts->link, devices, queue, parts->ledger, metrics,
                                  limits);
  return std::unique_ptr<Fleet>(new Fleet(std::move(parts)));
}

Fleet::Fleet(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Fleet::~Fleet() {
  parts_->dispatcher.reset();
  for (Consumer& consumer : parts_->consumers) consumer.Stop();
  parts_->exchange->Stop();
  parts_->link.Leave();
}

const std::string& Fleet::name() const { return parts_->link.settings().name; }

absl::StatusOr<std::vector<v1::Device>> Fleet::Roster() const { return parts_->link.Roster(); }

absl::StatusOr<v1::Device> Fleet::Find(absl::string_view device_class) const {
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

}  // namespace hone
