#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace hone {

class Database;
class Metrics;
class Uploads;

// Keeps the database within its limit. Thread-safe.
class StoreKeeper {
 public:
  StoreKeeper(Database& database, Uploads& uploads, Metrics& metrics, int64_t max_bytes)
      : database_(database), uploads_(uploads), metrics_(metrics), max_bytes_(max_bytes) {}

  // Drops old trials and builds if it must. RESOURCE_EXHAUSTED if the rest is still too much.
  absl::Status MakeRoom();

  // For idle times: removes spent uploads, and notices that a disk which refused a write takes
  // them again.
  void Recheck();

 private:
  Database& database_;
  Uploads& uploads_;
  Metrics& metrics_;
  const int64_t max_bytes_;
};

}  // namespace hone
