#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace hone {

// CUDA spells a MIG instance's UUID with "GPU-", and nvidia-smi with "MIG-".
inline bool SameUuid(absl::string_view a, absl::string_view b) {
  const auto digits = [](absl::string_view uuid) {
    const std::string lower = absl::AsciiStrToLower(uuid);
    return std::string(absl::StripPrefix(absl::StripPrefix(lower, "gpu-"), "mig-"));
  };
  return !digits(a).empty() && digits(a) == digits(b);
}

}  // namespace hone
