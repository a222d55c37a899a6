#include "kernels/runtime/drivers/host_driver.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "kernels/runtime/drivers/memory_file.h"
#include "kernels/runtime/drivers/thread_pool.h"
#include "support/arithmetic.h"
#include "support/forks.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kAlignBytes = 256;
constexpr int64_t kHugePageBytes = 2 << 20;

std::byte* PointerTo(Address address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

absl::StatusOr<Address> AllocateAligned(int64_t bytes, int64_t align_bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, align_bytes, std::max<int64_t>(bytes, 1)) != 0) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the host cannot spare ", WithCommas(bytes), " bytes"));
  }
  return reinterpret_cast<Address>(memory);
}

// The loader knows a shared object by its path, so the file keeps its descriptor, and with that its
// path, for as long as the object is loaded.
struct SharedObject {
  MemoryFile file;
  void* handle;
};

// The threads that run blocks, and their shared memory.
class BlockRunner {
 public:
  ~BlockRunner() { std::free(PointerTo(shared_)); }

  absl::Status Run(HostKernel kernel, const LaunchShape& shape, const void* parameter) {
    const std::lock_guard lock(mutex_);
    HONE_RETURN_IF_ERROR(ReserveShared(shape.shared_bytes));
    pool_.Run(shape.blocks, [&](int64_t block, int thread) {
      kernel(parameter, block, PointerTo(shared_) + thread * shared_bytes_);
    });
    return absl::OkStatus();
  }

 private:
  // Kernels size their blocks to fit the L2, which is indexed by physical address: only on huge
  // pages do those blocks spread evenly over its sets.
  absl::Status ReserveShared(int64_t bytes) {
    if (bytes <= shared_bytes_) return absl::OkStatus();
    const int64_t each_bytes = RoundUp(bytes, kHugePageBytes);
    const int64_t all_bytes = each_bytes * pool_.threads();
    HONE_ASSIGN_OR_RETURN(const Address larger, AllocateAligned(all_bytes, kHugePageBytes));
    madvise(PointerTo(larger), all_bytes, MADV_HUGEPAGE);
    std::free(PointerTo(std::exchange(shared_, larger)));
    shared_bytes_ = each_bytes;
    return absl::OkStatus();
  }

  ThreadPool pool_{HostCores()};
  std::mutex mutex_;
  Address shared_ = 0;
  int64_t shared_bytes_ = 0;  // For each thread.
};

class HostDriver : public Driver {
 public:
  absl::StatusOr<BinaryHandle> LoadBinary(absl::string_view binary) override {
    HONE_ASSIGN_OR_RETURN(MemoryFile file, MemoryFile::Create(binary));
    void* handle = dlopen(file.path().c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr)
      return InvalidArgument("cannot load the binary on this CPU: ", dlerror());
    return new SharedObject{std::move(file), handle};
  }

  void UnloadBinary(BinaryHandle binary) override {
    const std::unique_ptr<SharedObject> object(static_cast<SharedObject*>(binary));
    dlclose(object->handle);
    // The loader never lets go of an object that has unique symbols.
    if (dlopen(object->file.path().c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) {
      object->file.Release();
    }
  }

  absl::StatusOr<KernelHandle> FindKernel(BinaryHandle binary, const std::string& name,
                                          int /*shared_bytes*/) override {
    void* kernel = dlsym(static_cast<SharedObject*>(binary)->handle, name.c_str());
    if (kernel != nullptr) return kernel;
    return absl::NotFoundError(absl::StrCat("the binary has no kernel ", Quoted(name)));
  }

  absl::Status EncodeTensorMap(const TensorMapSpec& /*spec*/, void* /*map*/) override {
    return absl::FailedPreconditionError("a plan with tensor maps needs a GPU");
  }

  absl::Status Launch(KernelHandle kernel, const LaunchShape& shape,
                      std::span<const std::byte> parameter, Stream /*stream*/) override {
    return runner_.Get().Run(reinterpret_cast<HostKernel>(kernel), shape, parameter.data());
  }

  absl::Status Fill(Address address, uint8_t value, int64_t bytes, Stream /*stream*/) override {
    std::memset(PointerTo(address), value, bytes);
    return absl::OkStatus();
  }

  int64_t ArrayAlignBytes() const override { return 16; }  // As from malloc() and NumPy.

  absl::Status LaunchFunction(KernelHandle kernel, const FunctionGrid& /*grid*/,
                              std::span<const void* const> parameters, Stream /*stream*/) override {
    reinterpret_cast<HostFunction>(kernel)(parameters.data());
    return absl::OkStatus();
  }

  absl::Status Copy(Address to, Address from, int64_t bytes, Stream /*stream*/) override {
    std::memcpy(PointerTo(to), PointerTo(from), bytes);
    return absl::OkStatus();
  }

  absl::Status CallCublaslt(const CublasltCall& /*call*/, Stream /*stream*/) override {
    return absl::FailedPreconditionError("a plan that calls cuBLASLt needs a GPU");
  }

  absl::StatusOr<Address> Allocate(int64_t bytes) override {
    return AllocateAligned(bytes, kAlignBytes);
  }

  void Free(Address address) override { std::free(PointerTo(address)); }

  absl::Status Upload(Address to, std::span<const std::byte> from) override {
    if (!from.empty()) std::memcpy(PointerTo(to), from.data(), from.size());
    return absl::OkStatus();
  }

  absl::Status Download(std::span<std::byte> to, Address from) override {
    if (!to.empty()) std::memcpy(to.data(), PointerTo(from), to.size());
    return absl::OkStatus();
  }

  absl::Status Synchronize() override { return absl::OkStatus(); }

 private:
  PerProcess<BlockRunner> runner_;
};

}  // namespace

std::unique_ptr<Driver> MakeHostDriver() { return std::make_unique<HostDriver>(); }

}  // namespace hone
