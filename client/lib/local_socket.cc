#include "client/lib/local_socket.h"

#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>

#include "absl/time/clock.h"
#include "support/address.h"
#include "support/defaults.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr absl::Duration kRetryTime = absl::Milliseconds(20);

bool IsTrusted(uid_t user) {
  if (user == 0 || user == geteuid()) return true;
  passwd entry = {};
  passwd* service = nullptr;
  std::array<char, 4096> texts;
  getpwnam_r(kServiceUser, &entry, texts.data(), texts.size(), &service);
  return service != nullptr && service->pw_uid == user;
}

// The user is that of the very connection which is kept, so no socket can be swapped in between.
absl::StatusOr<LocalSocket> Connect(const std::string& path) {
  LocalSocket local = {Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
                       "unix:" + path};
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size())
    return absl::UnavailableError("");
  if (connect(local.descriptor.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    const bool is_forbidden = errno == EACCES && access(path.c_str(), F_OK) == 0;
    return is_forbidden ? Forbidden(local.address) : absl::UnavailableError("");
  }
  const std::optional<uid_t> user = UserOf(local.descriptor.get());
  if (!user || !IsTrusted(*user)) {
    return absl::PermissionDeniedError(
        absl::StrCat(local.address, " is served by another user, uid ", user.value_or(-1),
                     ", whose code this program would run; if you trust them, name it in --server "
                     "or HONE_SERVER"));
  }
  return local;
}

}  // namespace

absl::StatusOr<LocalSocket> ConnectToLocalDaemon(absl::Duration patience) {
  const std::string own = SocketBeside(DefaultDatabasePath());
  for (const absl::Time deadline = absl::Now() + patience;; absl::SleepFor(kRetryTime)) {
    for (const std::string& path : {own, std::string(kServiceSocket)}) {
      absl::StatusOr<LocalSocket> local = Connect(path);
      if (!absl::IsUnavailable(local.status())) return local;
    }
    if (absl::Now() >= deadline) break;
  }
  return absl::UnavailableError(
      absl::StrCat("no daemon answers at unix:", own, " or unix:", kServiceSocket));
}

absl::Status Forbidden(const std::string& address) {
  return absl::PermissionDeniedError(absl::StrCat(
      "this user may not use ", address, "; join the group that honed's --socket-group names"));
}

}  // namespace hone
