// What follows from the rows of one problem's choices.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "hone/v1/choice.pb.h"

namespace hone {

// The latest first. A pin, a release and a revocation are each a further row.
using History = std::vector<v1::Choice>;

// A row that cannot be read comes out empty.
v1::Choice ParseRow(const std::string& message);
History ParseHistory(const std::vector<std::string>& messages);

// New binaries for a decision make another row, but no other decision.
bool IsSameDecision(const v1::Choice& a, const v1::Choice& b);

// Whether the config's latest row is a revocation.
bool IsRevokedIn(const History& history, absl::string_view config);

// What is served once `revoked` is: the latest choice whose config was never revoked, with no pin.
std::optional<v1::Choice> Predecessor(const v1::Choice& revoked, const History& history);

// The rows to append, oldest first, so that a backup's choice is served again and its revocations
// hold. No pin, release or revocation is undone, unless the backup knows of it and has gone on.
// `is_held` tells whether a pin here, such as a range's, covers a choice's problem.
History RowsToRestore(const History& here, const History& backup,
                      absl::FunctionRef<bool(const v1::Choice&)> is_held);

}  // namespace hone
