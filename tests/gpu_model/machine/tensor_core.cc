#include "tests/gpu_model/machine/tensor_core.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/device/element.cuh"
#include "support/vectorized.h"

namespace hone::gpu_model {
namespace {

template <typename T, typename Decode>
void ReadAll(const void* from, int bytes, double* values, Decode decode) {
  for (size_t at = 0; at < static_cast<size_t>(bytes); at += sizeof(T)) {
    T element;
    std::memcpy(&element, static_cast<const std::byte*>(from) + at, sizeof(T));
    *values++ = decode(element);
  }
}

template <int depth>
double Dot(const Line& left, const Line& right) {
  using Four [[gnu::vector_size(4 * sizeof(double))]] = double;
  Four parts{};
#pragma GCC unroll 8
  for (int k = 0; k < depth; k += 4) {
    Four a;
    Four b;
    std::memcpy(&a, &left[k], sizeof a);
    std::memcpy(&b, &right[k], sizeof b);
    parts += a * b;
  }
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

// Hopper lines the terms up with the largest, and keeps 13 bits after its first.
float SumOfFp8(const Line& left, const Line& right, double start) {
  double largest = std::abs(start);
  double exact = start;
  for (size_t k = 0; k < left.size(); ++k) {
    largest = std::max(largest, std::abs(left[k] * right[k]));
    exact += left[k] * right[k];
  }
  if (largest == 0 || !std::isfinite(exact)) return static_cast<float>(exact);
  const double units = std::ldexp(1.0, 13 - std::ilogb(largest));
  auto sum = static_cast<int64_t>(start * units);
  for (size_t k = 0; k < left.size(); ++k) sum += static_cast<int64_t>(left[k] * right[k] * units);
  return static_cast<float>(static_cast<double>(sum) / units);
}

void AddProduct(DType type, const Line& left, const Line& right, bool accumulate, void* sums,
                int index) {
  if (type == DType::kE4M3 || type == DType::kE5M2) {
    float& sum = static_cast<float*>(sums)[index];
    sum = SumOfFp8(left, right, accumulate ? sum : 0);
    return;
  }
  const int depth = DepthOf(type);
  const double product = depth == 16  ? Dot<16>(left, right)
                         : depth == 8 ? Dot<8>(left, right)
                                      : Dot<32>(left, right);
  const auto add = [accumulate](auto& sum, auto term) { sum = accumulate ? sum + term : term; };
  if (type == DType::kF64) return add(static_cast<double*>(sums)[index], product);
  if (type != DType::kS8) return add(static_cast<float*>(sums)[index], static_cast<float>(product));
  add(static_cast<uint32_t*>(sums)[index], static_cast<uint32_t>(static_cast<int32_t>(product)));
}

}  // namespace

void ReadValues(DType type, const void* from, int bytes, double* values) {
  const auto widen = [](auto element) { return device::Widen(element); };
  switch (type) {
    case DType::kBF16:
      return ReadAll<device::BF16>(from, bytes, values, widen);
    case DType::kF16:
      return ReadAll<device::F16>(from, bytes, values, widen);
    case DType::kE4M3:
      return ReadAll<device::E4M3>(from, bytes, values, widen);
    case DType::kE5M2:
      return ReadAll<device::E5M2>(from, bytes, values, widen);
    case DType::kMXFP4:
      for (int i = 0; i < 2 * bytes; ++i) {
        const int code = static_cast<const uint8_t*>(from)[i / 2] >> i % 2 * 4;
        values[i] = std::array{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0}[code & 7] *
                    ((code & 8) == 0 ? 1 : -1);
      }
      return;
    case DType::kS8:
      return ReadAll<device::I8>(from, bytes, values, widen);
    case DType::kTF32:
      return ReadAll<uint32_t>(from, bytes, values, [](uint32_t bits) {
        return std::bit_cast<float>(bits >> 13 << 13);
      });
    default:
      return ReadAll<double>(from, bytes, values, widen);
  }
}

void ReadFragment(DType type, const void* registers, int lane, int line_count, Line* lines) {
  const int word_bytes = std::max(4, SizeBytes(type));
  const int blocks_of_lines = line_count / 8;
  const auto* word = static_cast<const std::byte*>(registers);
  for (int i = 0; i < 2 * blocks_of_lines; ++i, word += word_bytes) {
    const int k = (i / blocks_of_lines * 4 + lane % 4) * DepthOf(type) / 8;
    ReadValues(type, word, word_bytes, &lines[i % blocks_of_lines * 8 + lane / 4][k]);
  }
}

// Of each eight columns, lane l has two of row l/4 and then the same two of the row 8 below.
HONE_VECTORIZED void AddProducts(DType type, const Line* left, const Line* right, int columns,
                                 int lane, bool accumulate, void* sums) {
  for (int i = 0; i < columns / 2; ++i) {
    AddProduct(type, left[lane / 4 + i / 2 % 2 * 8], right[i / 4 * 8 + lane % 4 * 2 + i % 2],
               accumulate, sums, i);
  }
}

}  // namespace hone::gpu_model
