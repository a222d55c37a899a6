// Making and passing on absl::Status values.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define HONE_RETURN_IF_ERROR(expression)                              \
  do {                                                                \
    if (absl::Status hone_status = (expression); !hone_status.ok()) { \
      return hone_status;                                             \
    }                                                                 \
  } while (false)

#define HONE_JOIN_TOKENS(a, b) a##b
#define HONE_UNIQUE_NAME(line) HONE_JOIN_TOKENS(hone_result_, line)

// Declares or assigns `target` from a StatusOr, or returns its error.
#define HONE_ASSIGN_OR_RETURN(target, ...)       \
  auto HONE_UNIQUE_NAME(__LINE__) = __VA_ARGS__; \
  if (!HONE_UNIQUE_NAME(__LINE__).ok()) {        \
    return HONE_UNIQUE_NAME(__LINE__).status();  \
  }                                              \
  target = *std::move(HONE_UNIQUE_NAME(__LINE__))

namespace hone {

template <typename... Pieces>
absl::Status InvalidArgument(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status ResourceExhausted(const Pieces&... pieces) {
  return absl::ResourceExhaustedError(absl::StrCat(pieces...));
}

// The same error, with "context: " before its message.
inline absl::Status WithContext(const absl::Status& status, absl::string_view context) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(context, ": ", status.message()));
}

}  // namespace hone
