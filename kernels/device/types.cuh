// Integer types, and 16-bit floats as bits.
#pragma once

namespace hone::device {

using U8 = unsigned char;
using U16 = unsigned short;
using U32 = unsigned int;
using U64 = unsigned long long;
using I64 = long long;

struct F16 {
  U16 bits;
};

struct BF16 {
  U16 bits;
};

// An address in the shared-memory window: a block's own, or from MapToBlock() a peer's.
using SharedAddress = U32;

// Opaque; made by the driver.
struct alignas(64) TensorMap {
  U64 words[16];
};

}  // namespace hone::device
