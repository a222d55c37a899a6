#pragma once

#include <cstdint>
#include <cstdlib>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "hone/v1/problem.pb.h"
#include "kernels/problem/problem.h"

namespace hone::fuzz {

inline void Require(bool holds) {
  if (!holds) std::abort();
}

inline absl::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Bad input gets one line that says so.
template <typename T>
bool IsRefused(const absl::StatusOr<T>& result) {
  if (result.ok()) return false;
  Require(absl::IsInvalidArgument(result.status()) &&
          !absl::StrContains(result.status().message(), '\n'));
  return true;
}

inline Problem SomeProblem() {
  v1::Problem message;
  Require(ParseShape("200x1000x520", message).ok());
  return ProblemFromProto(message).value();
}

}  // namespace hone::fuzz
