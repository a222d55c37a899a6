#include "server/rpc/socket_listener.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "support/files.h"

namespace hone {
namespace {

absl::Status Failed(absl::string_view what) {
  return absl::UnavailableError(absl::StrCat(what, std::generic_category().message(errno)));
}

}  // namespace

SocketListener::SocketListener(std::string path, Descriptor lock)
    : path_(std::move(path)),
      lock_(std::move(lock)),
      socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}

absl::StatusOr<std::unique_ptr<SocketListener>> SocketListener::Open(const std::string& path,
                                                                     std::optional<gid_t> group) {
  absl::StatusOr<Descriptor> lock = LockFile(path + ".lock");
  if (absl::IsAlreadyExists(lock.status()))
    return absl::UnavailableError("another honed listens there");
  if (!lock.ok()) return lock.status();
  std::unique_ptr<SocketListener> listener(new SocketListener(path, *std::move(lock)));

  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) unlink(path.c_str());
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (bind(listener->socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return Failed("");
  }
  listener->bound_ = true;
  // Nobody can connect before listen(), whatever the mode until then.
  if (group && chown(path.c_str(), -1, *group) != 0) return Failed("--socket-group: ");
  if (chmod(path.c_str(), group ? 0660 : 0600) != 0) return Failed("");
  if (listen(listener->socket_.get(), SOMAXCONN) != 0) return Failed("");
  return listener;
}

void SocketListener::Start(std::function<void(int)> take) {
  thread_ = std::jthread([this, take = std::move(take)](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { shutdown(socket_.get(), SHUT_RDWR); });
    while (!stop.stop_requested()) {
      const int connection = accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (connection >= 0) {
        take(connection);
      } else if (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Out of descriptors, for now.
      }
    }
  });
}

SocketListener::~SocketListener() {
  thread_ = {};
  if (bound_) unlink(path_.c_str());
}

}  // namespace hone
