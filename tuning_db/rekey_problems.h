#pragma once

#include "tuning_db/connection.h"

namespace hone::sql {

// A part of the migration to version 3: a problem's key is its ExactKey(), where it was its text.
// Rows may then have equal keys, which MergeDeviceClasses() joins.
absl::Status RekeyProblems(Connection& connection);

}  // namespace hone::sql
