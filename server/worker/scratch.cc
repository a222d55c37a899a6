#include "server/worker/scratch.h"

#include <algorithm>
#include <vector>

#include "support/arithmetic.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kGuardBytes = 16 << 10;
constexpr int64_t kAlignBytes = 256;

}  // namespace

absl::Status Scratch::Resize(int64_t bytes) {
  const int64_t needed = bytes + 2 * kGuardBytes + 2 * kAlignBytes;
  if (needed > memory_.bytes()) {
    memory_ = DeviceMemory();  // Both at once might not fit.
    HONE_ASSIGN_OR_RETURN(memory_, DeviceMemory::Allocate(driver_, needed));
  }
  bytes_ = bytes;
  return absl::OkStatus();
}

// Aligned to what a plan is promised, and no more.
Address Scratch::address() const {
  return RoundUp(memory_.address(), 2 * kAlignBytes) + kGuardBytes + kAlignBytes;
}

absl::Status Scratch::Poison(uint8_t poison) {
  poison_ = poison;
  return driver_.Fill(address() - kGuardBytes, poison, bytes_ + 2 * kGuardBytes, nullptr);
}

absl::StatusOr<std::string> Scratch::FindOverrun() const {
  std::vector<std::byte> guard(kGuardBytes);
  for (const int64_t start : {-kGuardBytes, bytes_}) {
    HONE_RETURN_IF_ERROR(driver_.Download(guard, address() + start));
    const auto written = std::find_if(
        guard.begin(), guard.end(), [this](std::byte each) { return each != std::byte{poison_}; });
    if (written == guard.end()) continue;
    return absl::StrCat("wrote outside its ", WithCommas(bytes_), " bytes of scratch, at byte ",
                        start + (written - guard.begin()));
  }
  return std::string();
}

}  // namespace hone
