// hone-worker: compiles, verifies and times for a parent, which may kill it at any moment.
#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "server/worker/worker.h"

int main(int argc, char** /*argv*/) {
  constexpr int kSocket = 3;
  // The compilers that it starts must not inherit the socket.
  if (argc > 1 || fcntl(kSocket, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("hone-worker is started by honed and hone; see hone --help\n", stderr);
    return 2;
  }
  // The parent has died. A worker leads its own process group.
  std::signal(SIGHUP, [](int) { kill(-getpid(), SIGKILL); });
  // A kernel that crashes is an outcome like any other, not worth a core file of all the operands.
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);

  namespace util = google::protobuf::util;
  google::protobuf::io::FileInputStream input(kSocket);
  hone::Worker worker;
  for (hone::worker::Request request;
       util::ParseDelimitedFromZeroCopyStream(&request, &input, nullptr); request.Clear()) {
    const hone::worker::Reply reply = worker.Handle(request);
    // Libraries are not asked to clean up after a context that is lost.
    if (!util::SerializeDelimitedToFileDescriptor(reply, kSocket) || reply.exiting()) std::_Exit(1);
  }
  return 0;
}
