// Integer helpers for host and device code. It includes nothing, so NVRTC can take it.
#pragma once

namespace hone {

template <typename T, typename U>
constexpr auto DivideUp(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T, typename U>
constexpr auto RoundUp(T value, U multiple) {
  return DivideUp(value, multiple) * multiple;
}

template <typename T>
constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

}  // namespace hone
