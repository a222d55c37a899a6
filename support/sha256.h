#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace hone {

// 64 lower-case hex digits.
std::string Sha256Hex(absl::string_view bytes);

}  // namespace hone
