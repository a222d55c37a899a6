#include "kernels/user/includes.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/user/spelling.h"

namespace hone::user {
namespace {

constexpr size_t kNowhere = absl::string_view::npos;

bool IsContinued(absl::string_view line) {
  return absl::EndsWith(absl::StripTrailingAsciiWhitespace(line), "\\");
}

// No line of the result is continued, and it has no trigraph that would start a directive or
// continue a line, so a compiler sees the same characters as we do.
std::string WithJoinedLines(absl::string_view text) {
  const std::string unified =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {absl::string_view("\0", 1), " "}});
  const std::vector<absl::string_view> lines = absl::StrSplit(unified, '\n');
  std::string joined;
  for (size_t i = 0; i < lines.size(); ++i) {
    const size_t first = i;
    std::string line;
    for (; i + 1 < lines.size() && IsContinued(lines[i]); ++i) {
      absl::StrAppend(&line, lines[i].substr(0, lines[i].rfind('\\')));
    }
    absl::StrAppend(&line, lines[i]);
    // Of two backslashes before an empty line, one is left. It must not continue the line again.
    absl::StrAppend(&joined, line, IsContinued(line) ? ";" : "", std::string(i - first + 1, '\n'));
  }
  joined.pop_back();
  absl::string_view unmarked = joined;
  while (absl::ConsumePrefix(&unmarked, "\xEF\xBB\xBF")) {
  }
  return absl::StrReplaceAll(unmarked, {{"?\?=", "? ?="}, {"?\?/", "? ?/"}});
}

bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Without the spaces at its end, or anything else that a compiler might take for one.
absl::string_view WithoutBlanks(absl::string_view text) {
  while (!text.empty() && text.back() != '\n' && !absl::ascii_isgraph(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

// Only comments can come before a directive on its line.
bool EndsInHash(absl::string_view text) {
  text = WithoutBlanks(text);
  if (!absl::ConsumeSuffix(&text, "#") && !absl::ConsumeSuffix(&text, "%:")) return false;
  text = WithoutBlanks(text);
  return text.empty() || text.back() == '\n' || absl::EndsWith(text, "*/");
}

// Takes the name in quotes or angle brackets from the start of `rest`, if there is one.
Include TakeName(absl::string_view directive, absl::string_view& rest) {
  constexpr size_t kMaxPathBytes = 4096;
  const size_t open = rest.find_first_not_of(" \t");
  if (open == kNowhere || (rest[open] != '"' && rest[open] != '<')) return {directive};
  const bool is_quoted = rest[open] == '"';
  const absl::string_view after = rest.substr(open + 1, kMaxPathBytes);
  const size_t size = after.find_first_of(is_quoted ? "\"\n" : ">\n");
  if (size == kNowhere || size == 0 || after[size] == '\n') return {directive};
  rest.remove_prefix(open + size + 2);
  return {directive, after.substr(0, size), is_quoted};
}

bool TakeParenthesis(absl::string_view& rest) {
  const size_t next = rest.find_first_not_of(" \t");
  if (next == kNowhere || rest[next] != '(') return false;
  rest.remove_prefix(next + 1);
  return true;
}

bool StaysInFolder(absl::string_view name) {
  return IsMadeOf(name, "_./+-") && name[0] != '/' && !absl::StrContains(name, "..");
}

}  // namespace

std::string ToString(const Include& include) {
  if (include.name.empty()) return std::string(include.directive);
  return absl::StrCat(include.directive, include.is_quoted ? " \"" : " <", include.name,
                      include.is_quoted ? "\"" : ">");
}

std::string ReplaceIncludes(absl::string_view text,
                            absl::FunctionRef<std::string(const Include&)> replace) {
  const std::string joined = WithJoinedLines(text);
  std::string result;
  // Once a comment has followed a #, the end of any comment may be that one's.
  bool has_comment_after_hash = false;
  for (absl::string_view rest = joined; !rest.empty();) {
    if (absl::StartsWith(rest, "/*") && EndsInHash(result)) has_comment_after_hash = true;
    const size_t size = std::ranges::find_if_not(rest, IsInWord) - rest.begin();
    const absl::string_view word = rest.substr(0, std::max<size_t>(size, 1));
    rest.remove_prefix(word.size());
    const bool reads =
        word == "include" || word == "include_next" || word == "import" || word == "embed";
    if (reads && (EndsInHash(result) ||
                  (has_comment_after_hash && absl::EndsWith(WithoutBlanks(result), "*/")))) {
      result += replace(TakeName(word, rest));
    } else if (word == "__has_include" && TakeParenthesis(rest)) {
      result += replace(TakeName(kHasInclude, rest));
    } else {
      absl::StrAppend(&result, word);
    }
  }
  return result;
}

Code Confined(Code code) {
  std::set<std::string> own;
  for (const Header& header : code.headers()) own.insert(header.name());
  const auto confine = [&own](const Include& include) -> std::string {
    const bool asks = include.directive == kHasInclude;
    if ((asks || include.directive == "include") && StaysInFolder(include.name)) {
      // A compiler looks for a name in quotes in its working folder too.
      return ToString({include.directive, include.name, own.contains(std::string(include.name))});
    }
    if (asks) return ToString({kHasInclude, include.name.empty() ? "" : "not/sent"});
    return absl::StrCat(
        "error only files that were sent with the kernel, or are in the toolkit, can be included",
        IsMadeOf(include.name, "_./+-") ? absl::StrCat(", and not ", include.name) : "");
  };
  code.set_source(ReplaceIncludes(code.source(), confine));
  for (Header& header : *code.mutable_headers()) {
    header.set_text(ReplaceIncludes(header.text(), confine));
  }
  return code;
}

}  // namespace hone::user
