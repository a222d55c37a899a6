#include "client/lib/credentials.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "support/defaults.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kMaxFileBytes = 4 << 20;
constexpr size_t kMaxTokenBytes = 1024;

absl::StatusOr<std::string> ReadPem(const char* flag, const char* variable, std::string path) {
  if (path.empty()) path = Variable(variable);
  if (path.empty()) return "";
  absl::StatusOr<std::string> pem = ReadFile(path, kMaxFileBytes);
  HONE_RETURN_IF_ERROR(WithContext(pem.status(), flag));
  if (absl::StrContains(*pem, "-----BEGIN ")) return pem;
  return InvalidArgument(flag, ": ", path, " is not PEM");
}

absl::StatusOr<std::string> ReadToken(std::string path) {
  if (path.empty()) path = Variable("HONE_TOKEN_FILE");
  const absl::StatusOr<std::string> text =
      path.empty() ? Variable("HONE_TOKEN") : ReadFile(path, kMaxFileBytes);
  // The path may be a token that was given in the wrong place.
  if (!text.ok())
    return InvalidArgument("--token-file: cannot read it; name a file that holds the token");
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(*text, "\xef\xbb\xbf"));
  if ((path.empty() || !token.empty()) && token.size() <= kMaxTokenBytes &&
      std::ranges::all_of(token, absl::ascii_isgraph)) {
    return std::string(token);
  }
  return InvalidArgument(path.empty() ? "HONE_TOKEN" : path,
                         " must hold one token in ASCII, and nothing else");
}

}  // namespace

absl::StatusOr<Credentials> ReadCredentials(const CredentialFiles& files) {
  Credentials read;
  HONE_ASSIGN_OR_RETURN(read.authorities, ReadPem("--tls-ca", "HONE_TLS_CA", files.authorities));
  HONE_ASSIGN_OR_RETURN(read.certificate,
                        ReadPem("--tls-cert", "HONE_TLS_CERT", files.certificate));
  HONE_ASSIGN_OR_RETURN(read.key, ReadPem("--tls-key", "HONE_TLS_KEY", files.key));
  HONE_ASSIGN_OR_RETURN(read.token, ReadToken(files.token));
  if (const std::string text = Variable("HONE_INSECURE");
      !text.empty() && !absl::SimpleAtob(text, &read.insecure)) {
    return InvalidArgument("HONE_INSECURE: ", Quoted(text), " is neither 1 nor 0");
  }
  if (read.certificate.empty() != read.key.empty() ||
      (!read.key.empty() && read.authorities.empty())) {
    return InvalidArgument(
        "a client's certificate takes --tls-cert, --tls-key and --tls-ca together");
  }
  return read;
}

}  // namespace hone
