#include "server/worker/limited_compile.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/compile/compile.h"

namespace hone {
namespace {

// What RLIMIT_DATA counts already.
rlim_t DataBytes() {
  constexpr int kDataField = 6;
  std::ifstream statm("/proc/self/statm");
  rlim_t pages = 0;
  for (int field = 0; field < kDataField; ++field) statm >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

absl::StatusOr<worker::CompileReply> CompileWithinLimit(const worker::CompileRequest& request) {
  if (request.max_bytes() == 0) return Compile(request);
  // NVRTC's own data, which is loaded at its first use, must not count.
  if (absl::StartsWith(request.arch(), "sm_")) CompilerVersion(request.arch());
  rlimit usual = {};
  getrlimit(RLIMIT_DATA, &usual);
  const rlimit limited = {std::min<rlim_t>(usual.rlim_cur, DataBytes() + request.max_bytes()),
                          usual.rlim_max};
  setrlimit(RLIMIT_DATA, &limited);
  const absl::Cleanup restore = [&usual] { setrlimit(RLIMIT_DATA, &usual); };

  absl::StatusOr<worker::CompileReply> reply = Compile(request);
  const bool ran_out = reply.ok() ? absl::StrContains(reply->errors(), "memory exhausted") ||
                                        absl::StrContains(reply->errors(), "out of memory")
                                  : absl::IsResourceExhausted(reply.status());
  if (!ran_out) return reply;
  worker::CompileReply refusal;
  refusal.set_errors(absl::StrCat("the compiler needs more than ", request.max_bytes() >> 20,
                                  " MiB; raise honed's --max-compile-mib"));
  return refusal;
}

}  // namespace hone
