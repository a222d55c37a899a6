// The daemon's log, on standard error.
#pragma once

#include <cstdint>

#include "absl/strings/str_cat.h"

namespace hone {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError, kOff };

void SetLogLevel(LogLevel least);

void WriteLog(LogLevel level, absl::string_view line);

template <typename... Pieces>
void Log(LogLevel level, const Pieces&... pieces) {
  WriteLog(level, absl::StrCat(pieces...));
}

}  // namespace hone
