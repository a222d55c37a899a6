#pragma once

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hone::user {

// Whether it has from 1 to `max_bytes` characters, each a letter, a digit or one of `marks`.
inline bool IsMadeOf(absl::string_view text, absl::string_view marks, size_t max_bytes = 1024) {
  const auto is_allowed = [marks](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(marks, c);
  };
  return !text.empty() && text.size() <= max_bytes && std::ranges::all_of(text, is_allowed);
}

}  // namespace hone::user
