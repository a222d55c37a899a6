#include "kernels/epilogue/lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "kernels/epilogue/node.cuh"
#include "support/text.h"

namespace hone::epilogue {
namespace {

using Kind = Token::Kind;

bool IsNameByte(char byte) { return absl::ascii_isalnum(byte) || byte == '_'; }

bool StartsNumber(absl::string_view rest) {
  return absl::ascii_isdigit(rest[0]) ||
         (rest[0] == '.' && rest.size() > 1 && absl::ascii_isdigit(rest[1]));
}

// Takes in any letters that follow, so that "2x" is one bad number.
size_t NumberBytes(absl::string_view rest) {
  size_t size = 1;
  while (size < rest.size()) {
    const char byte = rest[size];
    const bool sign = (byte == '-' || byte == '+') && absl::ascii_tolower(rest[size - 1]) == 'e';
    if (!IsNameByte(byte) && byte != '.' && !sign) break;
    ++size;
  }
  return size;
}

// What people bring from other languages, and what to write here.
constexpr std::pair<absl::string_view, absl::string_view> kForeignSymbols[] = {
    {"**", "multiply instead, as in x * x"},
    {"^", "multiply instead, as in x * x"},
    {"?", "write where(condition, a, b)"},
    {"&", "multiply the conditions, as in (x > 0) * (x < 6)"},
    {"|", "add the conditions, as in (x < 0) + (x > 6)"},
    {"//", "a comment starts with #"},
    {"+=", "a name is assigned once"},
    {"*=", "a name is assigned once"},
    {"@", "the product of A and B is acc"},
};

// Fills in the kind and the text of the token at the start of `rest`.
absl::Status Scan(absl::string_view rest, bool in_indices, Token& token) {
  const auto take = [&](Kind kind, size_t size) {
    token.kind = kind;
    token.text = rest.substr(0, size);
    return absl::OkStatus();
  };
  if (rest[0] == '\n' || rest[0] == ';') return take(Kind::kEnd, 1);
  if (StartsNumber(rest)) return take(Kind::kNumber, NumberBytes(rest));
  if (IsNameByte(rest[0])) {
    const auto size = std::ranges::find_if_not(rest, IsNameByte) - rest.begin();
    if (size <= kMaxNameBytes) return take(Kind::kName, size);
    return ErrorAt(token, "this name is too long; the limit is ", kMaxNameBytes, " characters");
  }
  if (in_indices && rest[0] == '^') return take(Kind::kSymbol, 1);
  for (const auto& [symbol, hint] : kForeignSymbols) {
    if (absl::StartsWith(rest, symbol)) return ErrorAt(token, "there is no ", symbol, "; ", hint);
  }
  for (const absl::string_view symbol : {"<=", ">=", "==", "!="}) {
    if (absl::StartsWith(rest, symbol)) return take(Kind::kSymbol, 2);
  }
  if (absl::StrContains("+-*/%<>=()[],.:", rest[0])) return take(Kind::kSymbol, 1);
  return ErrorAt(token, "unexpected character ", Quoted(rest.substr(0, 1)),
                 "; names are made of ASCII letters, digits and _");
}

}  // namespace

absl::StatusOr<std::vector<Token>> Tokenize(absl::string_view text) {
  if (text.size() > kMaxTextBytes) {
    return ErrorAt({}, "the text has ", WithCommas(static_cast<int64_t>(text.size())),
                   " bytes; the limit is ", WithCommas(kMaxTextBytes));
  }
  std::vector<Token> tokens;
  Token next;
  int open = 0;  // Inside brackets, a statement goes on over line ends.
  bool in_indices = false;
  while (!text.empty()) {
    size_t size = 1;
    if (text[0] == '#') {
      size = std::min(text.find('\n'), text.size());
    } else if (!absl::ascii_isspace(text[0]) || (text[0] == '\n' && open == 0)) {
      HONE_RETURN_IF_ERROR(Scan(text, in_indices, next));
      size = next.text.size();
      if (next.text == "(" || next.text == "[") ++open;
      if (next.text == ")" || next.text == "]") --open;
      if (next.text == "[" || next.text == "]") in_indices = next.text == "[";
      if (next.kind != Kind::kEnd && tokens.size() >= kMaxTokens) {
        return ErrorAt(next, "the text is too long; the limit is ", WithCommas(kMaxTokens),
                       " names, numbers and symbols");
      }
      const bool in_statement = !tokens.empty() && tokens.back().kind != Kind::kEnd;
      if (next.kind != Kind::kEnd || in_statement) tokens.push_back(next);
    }
    next.line += text[0] == '\n' ? 1 : 0;
    next.column = text[0] == '\n' ? 1 : next.column + static_cast<int>(size);
    text.remove_prefix(size);
  }
  if (tokens.empty() || tokens.back().kind != Kind::kEnd) {
    tokens.push_back({.line = next.line, .column = next.column});
  }
  return tokens;
}

}  // namespace hone::epilogue
