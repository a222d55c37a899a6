#include "server/access/access.h"

#include <unistd.h>
#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int64_t kMaxTokenFileBytes = 4 << 20;
constexpr absl::string_view kBearer = "Bearer ";

absl::StatusOr<Tokens> ReadTokens(const std::string& path) {
  if (path.empty()) return Tokens();
  HONE_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxTokenFileBytes));
  absl::StatusOr<Tokens> tokens = Tokens::Parse(text);
  HONE_RETURN_IF_ERROR(WithContext(tokens.status(), path));
  return tokens;
}

}  // namespace

absl::Status Access::Load() {
  HONE_ASSIGN_OR_RETURN(Tls tls, ReadTls(settings_.tls));
  absl::StatusOr<Tokens> tokens = ReadTokens(settings_.tokens);
  HONE_RETURN_IF_ERROR(WithContext(tokens.status(), "--tokens"));
  const std::lock_guard lock(mutex_);
  tls_ = std::make_shared<const Tls>(std::move(tls));
  tokens_ = *std::move(tokens);
  return absl::OkStatus();
}

std::shared_ptr<const Tls> Access::tls() const {
  const std::lock_guard lock(mutex_);
  return tls_;
}

absl::StatusOr<v1::Caller> Access::Identify(const Peer& peer) const {
  if (peer.authorization && !settings_.tokens.empty()) {
    const absl::string_view header = *peer.authorization;
    if (absl::StartsWithIgnoreCase(header, kBearer)) {
      const std::lock_guard lock(mutex_);
      if (auto caller = tokens_.Find(header.substr(kBearer.size()))) return *std::move(caller);
    }
    return absl::UnauthenticatedError("honed does not know this token; ask its operator for one");
  }
  if (peer.user) {
    const bool owner = *peer.user == 0 || *peer.user == geteuid();
    return Named(absl::StrCat("uid:", *peer.user), owner ? v1::ROLE_ADMIN : v1::ROLE_TUNE);
  }
  if (!settings_.authenticates()) return Named(kAnonymous, v1::ROLE_TUNE);
  if (peer.certificate && settings_.tokens.empty()) {
    return Named("cert:" + absl::CEscape(*peer.certificate), settings_.certificate_role);
  }
  return absl::UnauthenticatedError("honed needs a token; give --token-file, or set HONE_TOKEN");
}

absl::Status Access::CheckMaySendSource(const v1::Caller& caller) const {
  const auto is_caller = [&caller](const std::string& name) { return IsCaller(caller, name); };
  if (caller.role() == v1::ROLE_ADMIN || std::ranges::any_of(settings_.source_senders, is_caller))
    return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "sending source needs the admin role, or a name that honed's --allow-source lists, and ",
      caller.name(), " has neither; --local runs a daemon of your own"));
}

bool IsCaller(const v1::Caller& caller, absl::string_view name) {
  return caller.name() == name && name != kAnonymous;
}

absl::Status RequireRole(const v1::Caller& caller, v1::Role least, absl::string_view action) {
  if (caller.role() >= least) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat(action, " needs the ", RoleName(least), " role, and ", caller.name(), " has ",
                   RoleName(caller.role()),
                   caller.name() == kAnonymous
                       ? "; nothing is an anonymous caller's own, so use honed's socket or a token"
                       : ""));
}

}  // namespace hone
