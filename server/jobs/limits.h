// What callers may ask of a daemon. docs/operations.md lists them.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace hone {
namespace v1 {
class Device;
}

class Subject;

struct Limits {
  int request_mib = 32;
  int problems = 100'000;
  int jobs = 200'000;
  int jobs_per_caller = 100'000;
  int streams_per_caller = 256;
  absl::Duration budget = absl::Hours(24);
  int compile_mib = 4096;
  int device_mib = 0;  // Zero for all of it.
  int store_mib = 8192;
};

constexpr int64_t BytesOfMib(int mib) { return int64_t{mib} << 20; }

// Whether the device has room for the subject, and can measure its objective.
absl::Status CheckFits(const Subject& subject, const v1::Device& device, const Limits& limits);

}  // namespace hone
