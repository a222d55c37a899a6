// The rules by which nodes come to agree on a problem. Merging is commutative, associative and
// idempotent, so neither the order of messages nor their number matters.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hone/fleet/fleet.pb.h"
#include "kernels/problem/problem.h"

namespace hone::fleet {

inline bool IsRevoked(const Entry& entry) { return entry.revocations() % 2 == 1; }
inline bool IsPinned(const Entry& entry) { return entry.pins() % 2 == 1; }
inline const std::string& ConfigOf(const Entry& entry) { return entry.choice().config().text(); }

// The config that this node serves for an entry.
const std::string& ServedAs(const Page& page, const Entry& entry);

// Its problem, if all of it is sound.
absl::StatusOr<Problem> CheckRecord(const Record& record);

// Returns whether `record` changed.
bool Merge(const Record& other, Record& record);

// The entry to serve: a pinned one before any other, and then the latest. Null if there is none.
const Entry* Best(const Record& record, absl::FunctionRef<bool(const Entry&)> can_serve);

// Enters a change that the node `name` has made to its own choices, after `previous`.
void Note(const v1::Choice& choice, const v1::Choice& previous, const std::string& name,
          Page& page);

}  // namespace hone::fleet
