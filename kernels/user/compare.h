// Judges an array that a kernel has written, on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "kernels/user/elements.h"

namespace hone::user {

struct Mismatches {
  int64_t count = 0;
  int64_t first = 0;  // An element's index.
};

// An element may be off by the answer's tolerances, whose `values` are not read. An infinity
// matches only itself, and a NaN only a NaN.
Mismatches Compare(const ElementType& type, absl::string_view actual, absl::string_view expected,
                   const Answer& tolerances);

// In each byte, it makes a NaN of every real type.
inline constexpr char kPlainPoison = '\xff';

// For an output before a launch: each element is one that no tolerance would accept. Nothing if
// kPlainPoison is such a value throughout.
std::optional<std::string> PoisonFor(const ElementType& type, absl::string_view expected);

// Whether every element is a NaN, so that any kernel that makes one would match.
bool IsAllNan(const ElementType& type, absl::string_view bytes);

std::string ElementText(const ElementType& type, absl::string_view bytes, int64_t index);

}  // namespace hone::user
