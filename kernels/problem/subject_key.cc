#include "kernels/problem/subject_key.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "hone/v1/problem.pb.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr size_t kMaxNameBytes = 512;
constexpr size_t kHashDigits = 64;

absl::Status CheckKernel(const v1::Kernel& kernel) {
  if (kernel.name().empty() || kernel.name().size() > kMaxNameBytes ||
      !std::ranges::all_of(kernel.name(), absl::ascii_isprint)) {
    return InvalidArgument("kernel: ", Quoted(kernel.name()),
                           " is no kernel's name; `hone list` shows those");
  }
  const std::string& upload = kernel.upload();
  if (upload.empty() ||
      (upload.size() == kHashDigits && std::ranges::all_of(upload, absl::ascii_isxdigit))) {
    return absl::OkStatus();
  }
  return InvalidArgument("kernel: ", Quoted(upload), " is not an upload that SendKernel gave");
}

}  // namespace

absl::StatusOr<SubjectKey> KeyFromProto(const v1::Problem& message) {
  if (!message.has_kernel()) {
    HONE_ASSIGN_OR_RETURN(Problem problem, ProblemFromProto(message));
    return SubjectKey(std::move(problem));
  }
  HONE_RETURN_IF_ERROR(CheckKernel(message.kernel()));
  v1::Problem rest = message;
  v1::Problem goals;
  goals.mutable_cache()->swap(*rest.mutable_cache());
  goals.mutable_objective()->swap(*rest.mutable_objective());
  rest.clear_kernel();
  if (rest.ByteSizeLong() > 0)
    return InvalidArgument("kernel: of a problem's fields, it takes only cache and objective");
  HONE_ASSIGN_OR_RETURN(const Problem read, ProblemFromProto(goals));
  return SubjectKey(KernelKey{message.kernel().name(), message.kernel().upload(), read.warm_cache,
                              read.energy_slowdown});
}

v1::Problem ToProto(const SubjectKey& key) {
  if (key.problem() != nullptr) return ToProto(*key.problem());
  const KernelKey& kernel = *key.kernel();
  v1::Problem message;
  message.mutable_kernel()->set_name(kernel.name);
  message.set_cache(kernel.warm_cache ? "warm" : "cold");
  if (kernel.energy_slowdown)
    message.set_objective(absl::StrCat("energy:", *kernel.energy_slowdown));
  return message;
}

v1::Problem ToProtoWithUpload(const SubjectKey& key) {
  v1::Problem message = ToProto(key);
  if (message.has_kernel()) message.mutable_kernel()->set_upload(key.upload());
  return message;
}

std::string ToString(const SubjectKey& key) {
  if (key.problem() != nullptr) return ToString(*key.problem());
  return absl::StrCat(key.kernel()->name, key.kernel()->warm_cache ? " --cache warm" : "",
                      key.energy_slowdown() ? " --objective " : "", ToProto(key).objective());
}

}  // namespace hone
