#include "kernels/user/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/str_format.h"

namespace hone::user {
namespace {

// Right outputs are often the very same bytes, which are far quicker to compare.
constexpr size_t kBlockBytes = 4096;

long double IntegerAt(const ElementType& type, const char* address) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, type.bytes);
  const auto number = static_cast<long double>(bits);
  return type.min < 0 && number > type.max ? number + 2 * type.min : number;
}

template <typename Real>
bool Matches(Real actual, Real expected, const Answer& tolerances) {
  if (!std::isfinite(expected))
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <=
         tolerances.absolute() + tolerances.relative() * std::abs(expected);
}

template <typename Load>
Mismatches CompareBy(Load load, size_t element_bytes, absl::string_view actual,
                     absl::string_view expected, const Answer& tolerances) {
  Mismatches found;
  for (size_t block = 0; block < actual.size(); block += kBlockBytes) {
    if (actual.substr(block, kBlockBytes) == expected.substr(block, kBlockBytes)) continue;
    const size_t end = std::min(block + kBlockBytes, actual.size());
    for (size_t at = block; at < end; at += element_bytes) {
      if (Matches(load(&actual[at]), load(&expected[at]), tolerances)) continue;
      if (found.count++ == 0) found.first = static_cast<int64_t>(at / element_bytes);
    }
  }
  return found;
}

// Its magnitude's bits are above infinity's. With no early exit, the loop takes whole vectors.
template <typename Bits>
bool AnyAbove(Bits infinity, absl::string_view bytes) {
  Bits found = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof bits);
    found |= (bits & std::numeric_limits<Bits>::max() >> 1) > infinity;
  }
  return found != 0;
}

bool HasNan(DType type, absl::string_view bytes) {
  if (type == DType::kF64) return AnyAbove<uint64_t>(0x7ff0'0000'0000'0000, bytes);
  if (type == DType::kF32) return AnyAbove<uint32_t>(0x7f80'0000, bytes);
  return AnyAbove<uint16_t>(type == DType::kBF16 ? 0x7f80 : 0x7c00, bytes);
}

}  // namespace

Mismatches Compare(const ElementType& type, absl::string_view actual, absl::string_view expected,
                   const Answer& tolerances) {
  const auto by = [&](auto load) {
    return CompareBy(load, type.bytes, actual, expected, tolerances);
  };
  if (!type.real) return by([&type](const char* address) { return IntegerAt(type, address); });
  if (type.real == DType::kF32)
    return by([](const char* address) { return LoadElement(DType::kF32, address); });
  return by([real = *type.real](const char* address) { return LoadElement(real, address); });
}

std::optional<std::string> PoisonFor(const ElementType& type, absl::string_view expected) {
  if (type.real && !HasNan(*type.real, expected)) return std::nullopt;
  std::string poison(expected.size(), kPlainPoison);
  for (size_t at = 0; at < poison.size(); at += type.bytes) {
    if (!type.real) {
      std::memcpy(&poison[at], &expected[at], type.bytes);
      poison[at + type.bytes - 1] ^= '\x80';
    } else if (std::isnan(LoadElement(*type.real, &expected[at]))) {
      std::memset(&poison[at], 0, type.bytes);
    }
  }
  return poison;
}

bool IsAllNan(const ElementType& type, absl::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += type.bytes) {
    if (!type.real || !std::isnan(LoadElement(*type.real, &bytes[at]))) return false;
  }
  return true;
}

std::string ElementText(const ElementType& type, absl::string_view bytes, int64_t index) {
  const char* const address = &bytes[index * type.bytes];
  if (!type.real) return absl::StrFormat("%.0f", IntegerAt(type, address));
  return absl::StrFormat("%.*g", type.bytes == 8 ? 17 : 9, LoadElement(*type.real, address));
}

}  // namespace hone::user
