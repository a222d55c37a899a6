#include "server/rpc/tls_credentials.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>

#include <mutex>
#include <utility>

#include "server/access/access.h"

namespace hone {
namespace {

// Only gRPC's C interface asks for certificates at a handshake. Its C++ one polls files, and would
// take up a pair that is half replaced.
class ReloadingCredentials final : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(const Access& access) : access_(access) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* const credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            access_.tls()->pem.client_authorities.empty()
                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
            Fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<ReloadingCredentials*>(credentials);
    const std::lock_guard lock(self.mutex_);
    const std::shared_ptr<const Tls> tls = self.access_.tls();
    if (std::exchange(self.given_, tls) == tls) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair = {tls->pem.key.c_str(), tls->pem.certificate.c_str()};
    const std::string& authorities = tls->pem.client_authorities;
    // gRPC aborts without authorities, even when it asks no client for a certificate.
    *config = grpc_ssl_server_certificate_config_create(
        authorities.empty() ? pair.cert_chain : authorities.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Access& access_;
  std::mutex mutex_;
  std::shared_ptr<const Tls> given_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Access& access) {
  if (access.tls()->pem.certificate.empty()) return grpc::InsecureServerCredentials();
  return std::make_shared<ReloadingCredentials>(access);
}

}  // namespace hone
