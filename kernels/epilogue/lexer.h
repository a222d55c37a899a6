#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "support/status.h"

namespace hone::epilogue {

struct Token {
  enum class Kind : uint8_t { kName, kNumber, kSymbol, kEnd };  // kEnd ends a statement.

  Kind kind = Kind::kEnd;
  absl::string_view text;  // Empty at the end of the text.
  int line = 1;
  int column = 1;
};

// The tokens point into `text`. Each statement, and an empty text, ends with one kEnd.
absl::StatusOr<std::vector<Token>> Tokenize(absl::string_view text);

template <typename... Pieces>
absl::Status ErrorAt(const Token& token, const Pieces&... pieces) {
  return InvalidArgument("line ", token.line, ", column ", token.column, ": ", pieces...);
}

}  // namespace hone::epilogue
