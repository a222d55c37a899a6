#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace hone {
namespace v1 {
class Device;
}

// What a family needs to know of a device.
struct Target {
  std::string arch;
  int cores = 0;
  int64_t l2_bytes = 0;
  int shared_bytes_per_block = 0;

  bool is_gpu() const { return absl::StartsWith(arch, "sm_"); }
};

Target TargetOf(const v1::Device& device);

// A typical device of an architecture, for working without one. "sm_90" means "sm_90a".
absl::StatusOr<Target> TypicalTarget(absl::string_view arch);

}  // namespace hone
