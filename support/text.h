// Pieces of messages for people.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace hone {

// 442368 as "442,368".
std::string WithCommas(int64_t number);

// A user's text in quotes, escaped and cut short, so that it stays on one line of a message.
std::string Quoted(absl::string_view text);

// The text with a space for each control character, so that it cannot break a line or steer the
// terminal.
std::string OneLine(absl::string_view text);

// "1 trial", "1,024 trials"
std::string Counted(int64_t count, absl::string_view noun);

}  // namespace hone
