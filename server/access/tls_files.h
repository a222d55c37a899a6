#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace hone {

// Paths, or what the files hold, as PEM.
struct TlsFiles {
  std::string certificate;  // Empty for no TLS.
  std::string key;
  std::string client_authorities;  // Empty if clients need no certificate.
};

struct Tls {
  TlsFiles pem;
  absl::Time expiry = absl::InfiniteFuture();
};

// Checks that they are what they should be, and that the key is the certificate's. gRPC would only
// refuse connections.
absl::StatusOr<Tls> ReadTls(const TlsFiles& paths);

}  // namespace hone
