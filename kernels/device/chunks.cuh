// Loads of 16 bytes that are all in flight together, though each has a condition.
#pragma once

#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/types.cuh"

namespace hone::device {

// The compiler would unpack a chunk's elements inside the branch that loads it, and so wait for
// each load before the next. It cannot unpack opaque words there. A chunk is zeros until it is set.
template <typename T, int count>
class Chunks {
 public:
  using Chunk = Vector<T, 16 / sizeof(T)>;

  HONE_DEVICE void Load(int index, const T* from) {
    words_[index] = LoadGlobal(reinterpret_cast<const Words*>(from));
  }

  HONE_DEVICE void Set(int index, const Chunk& chunk) { words_[index] = BitCast<Words>(chunk); }

  HONE_DEVICE Chunk operator[](int index) const {
    Words words = words_[index];
    HONE_UNROLL
    for (int& word : words.values) word = Opaque(word);
    return BitCast<Chunk>(words);
  }

 private:
  using Words = Vector<int, 4>;

  Words words_[count] = {};
};

}  // namespace hone::device
