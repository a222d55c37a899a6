#pragma once

#include "tuning_db/connection.h"

namespace hone::sql {

// The migration to version 3. A problem's key becomes its ExactKey(), where it was its text, and
// the memory in a class's key becomes the card's nominal size. Where that joins two histories of a
// problem, a revocation in either holds, then a pin, then the later choice.
absl::Status ChangeKeys(Connection& connection);

}  // namespace hone::sql
