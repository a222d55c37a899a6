#include "server/access/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 1024;
constexpr size_t kMaxNameBytes = 64;

// With no colon, it cannot pass for a user's or a certificate's.
bool IsName(absl::string_view name) {
  const auto allowed = [](char each) {
    return absl::ascii_isalnum(each) || absl::StrContains("-_.@", each);
  };
  return name.size() <= kMaxNameBytes && name != kAnonymous && std::ranges::all_of(name, allowed);
}

absl::StatusOr<v1::Caller> CallerOf(const std::vector<absl::string_view>& words) {
  if (words.size() != 3) return InvalidArgument("write NAME ROLE TOKEN, with spaces between");
  const std::optional<v1::Role> role = ParseRole(words[1]);
  if (!role) return InvalidArgument("the second word must be read, tune or admin");
  if (!IsName(words[0])) {
    return InvalidArgument("a name takes up to ", kMaxNameBytes,
                           " letters, digits and -_.@, and is not \"anonymous\"");
  }
  if (words[2].size() < kMinTokenBytes || words[2].size() > kMaxTokenBytes ||
      !std::ranges::all_of(words[2], absl::ascii_isgraph)) {
    return InvalidArgument("a token takes ", kMinTokenBytes, " to ", kMaxTokenBytes,
                           " ASCII characters; `openssl rand -hex 32` makes one");
  }
  return Named(std::string(words[0]), *role);
}

}  // namespace

v1::Caller Named(std::string name, v1::Role role) {
  v1::Caller caller;
  caller.set_name(std::move(name));
  caller.set_role(role);
  return caller;
}

std::optional<v1::Role> ParseRole(absl::string_view text) {
  for (const v1::Role role : {v1::ROLE_READ, v1::ROLE_TUNE, v1::ROLE_ADMIN}) {
    if (absl::EqualsIgnoreCase(text, RoleName(role))) return role;
  }
  return std::nullopt;
}

std::string RoleName(v1::Role role) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Role_Name(role), "ROLE_"));
}

absl::StatusOr<Tokens> Tokens::Parse(absl::string_view text) {
  Tokens tokens;
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xef\xbb\xbf"), '\n')) {
    const std::string place = absl::StrCat("line ", ++number);
    std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find(words, '#', &absl::string_view::front), words.end());
    if (words.empty()) continue;
    const absl::StatusOr<v1::Caller> caller = CallerOf(words);
    HONE_RETURN_IF_ERROR(WithContext(caller.status(), place));
    std::string hash = Sha256Hex(words[2]);
    if (std::ranges::count(tokens.entries_, hash, &Entry::hash) > 0) {
      return InvalidArgument(place, ": an earlier line has the same token");
    }
    tokens.entries_.push_back({std::move(hash), *caller});
  }
  return tokens;
}

std::optional<v1::Caller> Tokens::Find(absl::string_view token) const {
  const std::string hash = Sha256Hex(token);
  const Entry* found = nullptr;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.hash.data(), hash.data(), hash.size()) == 0) found = &entry;
  }
  return found == nullptr ? std::nullopt : std::optional(found->caller);
}

}  // namespace hone
