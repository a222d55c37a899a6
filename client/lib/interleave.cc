#include "kernels/layout/interleave.h"

#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "hone/client.h"

namespace hone::client {

Status Interleave(void* weights, size_t bytes, int bits) {
  constexpr size_t kRunBytes = layout::kInterleavedRunBytes;
  if (bits != 4 && bits != 8)
    return {Status::kInvalidArgument, absl::StrCat("bits: weights have 4 or 8, not ", bits)};
  if (bytes % kRunBytes != 0)
    return {Status::kInvalidArgument,
            absl::StrCat("bytes: ", bytes, " is not a multiple of ", kRunBytes)};
  for (size_t first = 0; first < bytes; first += kRunBytes) {
    uint8_t* const run = static_cast<uint8_t*>(weights) + first;
    std::array<uint8_t, kRunBytes> moved{};
    for (int k = 0; k < layout::InterleavedRunValues(bits); ++k) {
      const unsigned value = run[k * bits / 8] >> (k * bits % 8) & ((1U << bits) - 1);
      const unsigned bit = layout::InterleavedPlace(k, bits) * bits;
      moved[bit / 8] |= value << bit % 8;
    }
    std::memcpy(run, moved.data(), kRunBytes);
  }
  return {};
}

}  // namespace hone::client
