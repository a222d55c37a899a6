#include "server/fleet/fleet.h"

#include "server/fleet/subjects.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<std::string> NodeId(const std::string& name, Database& database) {
  constexpr const char* kMark = "node";
  HONE_ASSIGN_OR_RETURN(std::string token, database.Mark(kMark));
  if (token.empty())
    database.SetMark(kMark, token = RandomToken()).IgnoreError();  // A new id does no harm.
  return subjects::Token(absl::StrCat(token, " ", name));
}

Fleet::Fleet(const FleetSettings& settings, const std::string& id, const Devices& devices,
             Database& database, Catalog& catalog, JobQueue& queue, SharedLane& lane,
             Metrics& metrics, const Limits& limits)
    : ledger_(settings.name, devices, database, catalog, metrics),
      link_(settings, id, devices),
      exchange_(link_, devices, ledger_, database, metrics) {
  dispatcher_.emplace(link_, devices, queue, lane, ledger_, catalog, metrics);
  for (const v1::Device& device : devices.all())
    consumers_.emplace_back(device, link_, devices, queue, ledger_, metrics, limits);
}

Fleet::~Fleet() {
  dispatcher_.reset();
  for (Consumer& consumer : consumers_) consumer.Stop();
  exchange_.Stop();
  link_.Leave();
}

}  // namespace hone
