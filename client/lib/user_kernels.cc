#include "client/lib/user_kernels.h"

#include "client/lib/resolver.h"
#include "client/user/t1.h"
#include "kernels/user/kernel.h"
#include "support/status.h"

namespace hone::client {

int DeviceOf(const user::Kernel& kernel, int device) { return kernel.is_for_cpu() ? kCpu : device; }

absl::StatusOr<KernelKey> KeyOf(const std::string& name, const KernelOptions& kernel) {
  v1::Problem message;
  message.mutable_kernel()->set_name(name);
  message.set_cache(kernel.cache);
  message.set_objective(kernel.objective);
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(message));
  return *key.kernel();
}

absl::StatusOr<LoadedKernel> LoadKernel(const Options& options, Loader& loader,
                                        const KernelOptions& kernel) {
  if (kernel.file.empty() == kernel.name.empty() || (kernel.file.empty() && !kernel.sizes.empty()))
    return InvalidArgument("give either a kernel's file with its sizes, or its name");
  std::string name = kernel.name;
  int ordinal = kernel.device;
  if (name.empty()) {
    HONE_ASSIGN_OR_RETURN(const user::Kernel read,
                          user::ReadT1(kernel.file, {.sizes = kernel.sizes, .only_name = true}));
    name = user::NameOf(read);
    ordinal = DeviceOf(read, ordinal);
  }
  HONE_ASSIGN_OR_RETURN(const KernelKey key, KeyOf(name, kernel));
  HONE_ASSIGN_OR_RETURN(const Answer answer, Resolver().AskOnce(options, ordinal, key));
  if (answer.kernel == nullptr) {
    return absl::NotFoundError(
        absl::StrCat(ToString(key),
                     " has no choice on this device; tune it, as after any change to its source"));
  }
  HONE_RETURN_IF_ERROR(CheckServes(answer.kernel->plan, key));
  HONE_ASSIGN_OR_RETURN(Loader::Device* const device, loader.Open(ordinal));
  HONE_ASSIGN_OR_RETURN(const FunctionLauncher* launcher,
                        loader.LoadFunction(*device, *answer.kernel));
  return LoadedKernel{launcher, ordinal, SummaryOf(answer.choice, 0)};
}

}  // namespace hone::client
