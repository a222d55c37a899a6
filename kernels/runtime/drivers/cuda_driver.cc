#include "kernels/runtime/drivers/cuda_driver.h"

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>

#include "kernels/runtime/cublaslt/cublaslt.h"
#include "kernels/runtime/drivers/cuda_api.h"
#include "kernels/runtime/drivers/cuda_graph.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

static_assert(sizeof(CUtensorMap) == kTensorMapBytes);

constexpr int64_t kKeptPoolBytes = 256 << 20;

// The first numbers of their compute capabilities.
constexpr int kHopper = 9;
constexpr int kBlackwell = 10;

// The position of `value` in `choices`, which lists an enum's meanings in order.
template <typename Enum, size_t count>
absl::StatusOr<Enum> EnumOf(const char* what, int value, const std::array<int, count>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) {
    return InvalidArgument("a tensor map cannot have ", what, " of ", value, " bytes");
  }
  return static_cast<Enum>(found - choices.begin());
}

// Copies do not look at values, so any type of the right size will do.
absl::StatusOr<CUtensorMapDataType> TypeOfSize(int bytes) {
  if (bytes == 8) return CU_TENSOR_MAP_DATA_TYPE_UINT64;
  return EnumOf<CUtensorMapDataType>("elements", bytes, std::array{1, 2, 4});
}

// For Blackwell, drivers set a bit that lets TMA touch 128 KiB whatever the tensor's size, which
// faults now and then. Clearing it is NVIDIA's remedy, in the notes of driver 595.71.05.
void KeepWithinTensor(const TensorMapSpec& spec, void* map) {
  constexpr int kBit = 85;
  if (!spec.Spans(128 << 10)) static_cast<std::byte*>(map)[kBit / 8] &= ~std::byte{1 << kBit % 8};
}

class GpuDriver final : public CudaDriver {
 public:
  GpuDriver(CUdevice device, CUcontext context, int generation)
      : device_(device), context_(context), generation_(generation) {}

  ~GpuDriver() override {
    {
      const ContextScope scope(context_);
      cublaslt_.reset();
      if (pool_ != nullptr) Cuda().cuMemPoolDestroy(pool_);
    }
    Cuda().cuDevicePrimaryCtxRelease(device_);
  }

  absl::StatusOr<BinaryHandle> LoadBinary(absl::string_view binary) override {
    const ContextScope scope(context_);
    const BesideCapture beside_capture;
    const std::string image(binary);  // Aligned, and terminated in case it is PTX.
    // Unlike a module's, a library's kernels run in any context.
    CUlibrary library = nullptr;
    HONE_RETURN_IF_ERROR(HONE_CUDA(cuLibraryLoadData, &library, image.c_str(), nullptr, nullptr, 0,
                                   nullptr, nullptr, 0));
    return library;
  }

  void UnloadBinary(BinaryHandle binary) override {
    const ContextScope scope(context_);
    Cuda().cuLibraryUnload(static_cast<CUlibrary>(binary));
  }

  absl::StatusOr<KernelHandle> FindKernel(BinaryHandle binary, const std::string& name,
                                          int shared_bytes) override {
    const ContextScope scope(context_);
    const BesideCapture beside_capture;
    constexpr auto kLimit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUkernel kernel = nullptr;
    HONE_RETURN_IF_ERROR(WithContext(
        HONE_CUDA(cuLibraryGetKernel, &kernel, static_cast<CUlibrary>(binary), name.c_str()),
        Quoted(name)));
    CUfunction loaded = nullptr;  // Now, since loading it at its first launch could stall that.
    HONE_RETURN_IF_ERROR(HONE_CUDA(cuKernelGetFunction, &loaded, kernel));
    // The limit only ever rises, since another step may use the same function with more.
    int limit = 0;
    HONE_RETURN_IF_ERROR(HONE_CUDA(cuKernelGetAttribute, &limit, kLimit, kernel, device_));
    if (shared_bytes > limit) {
      HONE_RETURN_IF_ERROR(
          WithContext(HONE_CUDA(cuKernelSetAttribute, kLimit, shared_bytes, kernel, device_),
                      WithCommas(shared_bytes) + " bytes of shared memory"));
    }
    return kernel;
  }

  absl::Status EncodeTensorMap(const TensorMapSpec& spec, void* map) override {
    HONE_ASSIGN_OR_RETURN(const auto type, TypeOfSize(spec.element_bytes));
    HONE_ASSIGN_OR_RETURN(
        const auto swizzle,
        EnumOf<CUtensorMapSwizzle>("a swizzle", spec.swizzle_bytes, std::array{0, 32, 64, 128}));
    HONE_ASSIGN_OR_RETURN(const auto promotion,
                          EnumOf<CUtensorMapL2promotion>("an L2 promotion", spec.l2_promotion_bytes,
                                                         std::array{0, 64, 128, 256}));
    constexpr std::array<uint32_t, kMaxTensorMapRank> kEveryElement = {1, 1, 1, 1, 1};
    const ContextScope scope(context_);
    HONE_RETURN_IF_ERROR(HONE_CUDA(cuTensorMapEncodeTiled, static_cast<CUtensorMap*>(map),
                                   spec.rounds_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : type,
                                   spec.rank, reinterpret_cast<void*>(spec.address),
                                   spec.extents.data(), spec.stride_bytes.data(), spec.box.data(),
                                   kEveryElement.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                   spec.wide_chunks ? CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B : swizzle,
                                   promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    if (generation_ == kBlackwell) KeepWithinTensor(spec, map);
    return absl::OkStatus();
  }

  absl::Status Launch(KernelHandle kernel, const LaunchShape& shape,
                      std::span<const std::byte> parameter, Stream stream) override {
    if (shape.blocks < 0 || shape.blocks > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument("a grid cannot have ", WithCommas(shape.blocks), " blocks");
    }
    std::array<CUlaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (shape.cluster_blocks > 1) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attributes[count++].value.clusterDim = {static_cast<unsigned>(shape.cluster_blocks), 1, 1};
    }
    if (shape.overlaps_previous && generation_ >= kHopper) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attributes[count++].value.programmaticStreamSerializationAllowed = 1;
    }
    const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(shape.blocks),
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = static_cast<unsigned>(shape.threads),
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = static_cast<unsigned>(shape.shared_bytes),
                                .hStream = static_cast<CUstream>(stream),
                                .attrs = attributes.data(),
                                .numAttrs = count};
    void* argument = const_cast<std::byte*>(parameter.data());
    const ContextScope scope(ContextOf(stream));
    return HONE_CUDA(cuLaunchKernelEx, &config, static_cast<CUfunction>(kernel), &argument,
                     nullptr);
  }

  absl::Status Fill(Address address, uint8_t value, int64_t bytes, Stream stream) override {
    const ContextScope scope(ContextOf(stream));
    return HONE_CUDA(cuMemsetD8Async, address, value, bytes, static_cast<CUstream>(stream));
  }

  absl::Status LaunchFunction(KernelHandle kernel, const FunctionGrid& grid,
                              std::span<const void* const> parameters, Stream stream) override {
    const CUlaunchConfig config{.gridDimX = grid.blocks[0],
                                .gridDimY = grid.blocks[1],
                                .gridDimZ = grid.blocks[2],
                                .blockDimX = grid.threads[0],
                                .blockDimY = grid.threads[1],
                                .blockDimZ = grid.threads[2],
                                .sharedMemBytes = grid.shared_bytes,
                                .hStream = static_cast<CUstream>(stream)};
    const ContextScope scope(ContextOf(stream));
    return HONE_CUDA(cuLaunchKernelEx, &config, static_cast<CUfunction>(kernel),
                     const_cast<void**>(parameters.data()), nullptr);
  }

  absl::StatusOr<DeviceVariable> FindVariable(BinaryHandle binary, const std::string& name,
                                              Stream stream) override {
    const ContextScope scope(ContextOf(stream));
    const BesideCapture beside_capture;
    CUdeviceptr address = 0;
    size_t bytes = 0;
    HONE_RETURN_IF_ERROR(WithContext(HONE_CUDA(cuLibraryGetGlobal, &address, &bytes,
                                               static_cast<CUlibrary>(binary), name.c_str()),
                                     Quoted(name)));
    return DeviceVariable{address, static_cast<int64_t>(bytes)};
  }

  absl::Status Copy(Address to, Address from, int64_t bytes, Stream stream) override {
    const ContextScope scope(ContextOf(stream));
    return HONE_CUDA(cuMemcpyDtoDAsync, to, from, bytes, static_cast<CUstream>(stream));
  }

  absl::Status CallCublaslt(const CublasltCall& call, Stream stream) override {
    const ContextScope scope(ContextOf(stream));
    const BesideCapture beside_capture;  // It loads its kernels on their first use.
    HONE_ASSIGN_OR_RETURN(const Cublaslt* cublaslt, OpenCublaslt());
    return cublaslt->Multiply(call, stream);
  }

  absl::StatusOr<Address> Allocate(int64_t bytes) override {
    const ContextScope scope(context_);
    CUdeviceptr address = 0;
    const absl::Status status = HONE_CUDA(cuMemAlloc, &address, std::max<int64_t>(bytes, 1));
    if (status.ok()) return address;
    return WithContext(status, "allocating " + WithCommas(bytes) + " bytes on the GPU");
  }

  void Free(Address address) override {
    const ContextScope scope(context_);
    Cuda().cuMemFree(address);
  }

  absl::StatusOr<Address> AllocateOn(Stream stream, int64_t bytes) override {
    const ContextScope scope(ContextOf(stream));
    const BesideCapture beside_capture;
    HONE_ASSIGN_OR_RETURN(CUmemoryPool pool, OpenPool());
    CUdeviceptr address = 0;
    HONE_RETURN_IF_ERROR(
        HONE_CUDA(cuMemAllocFromPoolAsync, &address, bytes, pool, static_cast<CUstream>(stream)));
    return address;
  }

  void FreeOn(Stream stream, Address address) override {
    const ContextScope scope(ContextOf(stream));
    const BesideCapture beside_capture;
    Cuda().cuMemFreeAsync(address, static_cast<CUstream>(stream));
  }

  absl::Status Upload(Address to, std::span<const std::byte> from) override {
    const ContextScope scope(context_);
    HONE_RETURN_IF_ERROR(Synchronize());
    HONE_RETURN_IF_ERROR(HONE_CUDA(cuMemcpyHtoD, to, from.data(), from.size()));
    return Synchronize();  // The copy returns as soon as its source has been staged.
  }

  absl::Status Download(std::span<std::byte> to, Address from) override {
    const ContextScope scope(context_);
    HONE_RETURN_IF_ERROR(Synchronize());
    return HONE_CUDA(cuMemcpyDtoH, to.data(), from, to.size());
  }

  absl::Status Synchronize() override {
    const ContextScope scope(context_);
    return CudaStatus(Cuda().cuCtxSynchronize(), "waiting for the GPU");
  }

  absl::Status Await(Stream stream) override {
    const ContextScope scope(ContextOf(stream));
    return HONE_CUDA(cuStreamSynchronize, static_cast<CUstream>(stream));
  }

  absl::StatusOr<std::unique_ptr<TimedGraph>> Capture(const Enqueue& untimed,
                                                      const Enqueue& timed) override {
    return CaptureTimedGraph(context_, untimed, timed);
  }

  absl::StatusOr<std::vector<CublasltAlgorithm>> CublasltAlgorithms(
      const Problem& problem, const CublasltCall& call) override {
    const ContextScope scope(context_);
    const BesideCapture beside_capture;
    HONE_ASSIGN_OR_RETURN(const Cublaslt* cublaslt, OpenCublaslt());
    return cublaslt->Algorithms(problem, call);
  }

 private:
  // A stream belongs to one context, but each context has default streams of its own. Work that
  // goes to another's, such as the primary's when a green one is current, is ordered with nothing.
  CUcontext ContextOf(Stream stream) const {
    CUcontext context = nullptr;
    if (stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
      Cuda().cuStreamGetCtx(static_cast<CUstream>(stream), &context);
      return context != nullptr ? context : context_;
    }
    // With no context, asking for its device is an error, which compute-sanitizer would report.
    Cuda().cuCtxGetCurrent(&context);
    CUdevice device = 0;
    const bool is_on_device =
        context != nullptr && Cuda().cuCtxGetDevice(&device) == CUDA_SUCCESS && device == device_;
    return is_on_device ? context : context_;
  }

  // On first use, since most clients never need it.
  absl::StatusOr<const Cublaslt*> OpenCublaslt() {
    const std::lock_guard lock(opening_mutex_);
    if (cublaslt_ == nullptr) {
      HONE_ASSIGN_OR_RETURN(cublaslt_, Cublaslt::Open());
    }
    return cublaslt_.get();
  }

  // The device's own pool gives its memory back at each synchronisation, and is the application's
  // to configure.
  absl::StatusOr<CUmemoryPool> OpenPool() {
    const std::lock_guard lock(opening_mutex_);
    if (pool_ != nullptr) return pool_;
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device_;
    HONE_RETURN_IF_ERROR(HONE_CUDA(cuMemPoolCreate, &pool_, &properties));
    cuuint64_t kept_bytes = kKeptPoolBytes;
    HONE_RETURN_IF_ERROR(
        HONE_CUDA(cuMemPoolSetAttribute, pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes));
    return pool_;
  }

  const CUdevice device_;
  CUcontext context_;
  const int generation_;
  std::mutex opening_mutex_;
  std::unique_ptr<Cublaslt> cublaslt_;
  CUmemoryPool pool_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudaDriver>> OpenGpu(const Gpu& gpu) {
  HONE_RETURN_IF_ERROR(OpenCuda());
  CUdevice device = 0;
  CUcontext context = nullptr;
  HONE_RETURN_IF_ERROR(HONE_CUDA(cuDeviceGet, &device, gpu.ordinal));
  int major = 0;
  HONE_RETURN_IF_ERROR(HONE_CUDA(cuDeviceGetAttribute, &major,
                                 CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  HONE_RETURN_IF_ERROR(HONE_CUDA(cuDevicePrimaryCtxRetain, &context, device));
  return std::make_unique<GpuDriver>(device, context, major);
}

}  // namespace hone
