#include "server/worker/setup.h"

#include <algorithm>

#include "support/arithmetic.h"
#include "support/text.h"

namespace hone {

Rotation PlanRotation(int64_t touched_bytes, int64_t copy_bytes, const TestbedLimits& limits) {
  const int64_t plenty_bytes = 16 * limits.l2_bytes;
  if (touched_bytes == 0 || touched_bytes >= plenty_bytes) return {};
  const int64_t wanted = 1 + DivideUp(2 * limits.l2_bytes, touched_bytes);
  const int64_t most = std::clamp<int64_t>(1 + plenty_bytes / copy_bytes, 2, limits.max_calls);
  return {.copies = std::min(wanted, most), .laps = wanted <= most};
}

absl::Status CheckMemory(int64_t bytes, int64_t max_bytes, const TestbedLimits& limits) {
  if (bytes > limits.memory_bytes) {
    return absl::FailedPreconditionError(absl::StrCat(
        "verifying and timing it takes ", WithCommas(bytes), " bytes, and the device has ",
        WithCommas(limits.memory_bytes), "; use a smaller problem"));
  }
  if (max_bytes == 0 || bytes <= max_bytes) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("verifying and timing it takes ", DivideUp(bytes, int64_t{1} << 20),
                   " MiB; raise honed's --max-device-mib from ", max_bytes >> 20));
}

}  // namespace hone
