#pragma once

#include <memory>

namespace grpc {
class ServerCredentials;
}

namespace hone {

class Access;

// For one listening address. Each handshake uses the certificates that `access` has by then.
// `access` and the result must outlive the server.
std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Access& access);

}  // namespace hone
