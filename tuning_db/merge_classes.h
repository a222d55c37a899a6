#pragma once

#include "tuning_db/connection.h"

namespace hone::sql {

// A part of the migration to version 3: the memory in a class's key becomes the card's nominal
// size. Where that joins two histories of a problem, a revocation in either holds, then a pin, then
// the later choice.
absl::Status MergeDeviceClasses(Connection& connection);

}  // namespace hone::sql
