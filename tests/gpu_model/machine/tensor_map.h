#pragma once

#include <array>
#include <cstdint>

namespace hone::gpu_model {

// What the model keeps in a tensor map's 128 bytes. Dimensions run from the contiguous one
// outwards.
struct TensorMapFields {
  static constexpr uint64_t kMagic = 0x70616D726F736E74;

  uint64_t magic = kMagic;
  uint64_t address = 0;
  std::array<int64_t, 5> extents{};
  std::array<uint64_t, 4> stride_bytes{};
  std::array<int, 5> box{};
  int rank = 0;
  int element_bytes = 0;
  int swizzle_bytes = 0;
  bool rounds_to_tf32 = false;
  bool wide_chunks = false;
};

}  // namespace hone::gpu_model
