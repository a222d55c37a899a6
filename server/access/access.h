// Who a caller is, and whether its role is enough. docs/operations.md has the rules.
#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/access/tls_files.h"
#include "server/access/tokens.h"

namespace hone {

struct AccessSettings {
  TlsFiles tls;
  std::string tokens;  // A path. Empty if callers need none.
  v1::Role certificate_role = v1::ROLE_TUNE;
  std::vector<std::string> source_senders;  // The callers that may send source, beside admins.

  bool authenticates() const { return !tokens.empty() || !tls.client_authorities.empty(); }
};

// What a call shows of its maker.
struct Peer {
  std::optional<uid_t> user;               // On a Unix socket.
  std::optional<std::string> certificate;  // The holder of one that TLS has verified.
  std::optional<std::string> authorization;
};

// Thread-safe.
class Access {
 public:
  explicit Access(AccessSettings settings) : settings_(std::move(settings)) {}

  // Reads the tokens and certificates. After an error, the earlier ones all stay.
  absl::Status Load();

  // A new object after each Load().
  std::shared_ptr<const Tls> tls() const;

  absl::StatusOr<v1::Caller> Identify(const Peer& peer) const;

  // Source is code, which the daemon's workers run as its own user.
  absl::Status CheckMaySendSource(const v1::Caller& caller) const;

 private:
  const AccessSettings settings_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Tls> tls_;
  Tokens tokens_;
};

// Whether the caller is the one of that name. Anonymous callers cannot be told apart, so none is.
bool IsCaller(const v1::Caller& caller, absl::string_view name);

// `action` is the subject of the error's sentence.
absl::Status RequireRole(const v1::Caller& caller, v1::Role least, absl::string_view action);

}  // namespace hone
