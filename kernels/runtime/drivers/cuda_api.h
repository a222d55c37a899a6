// The CUDA driver's functions, opened at run time.
#pragma once

#include <cuda.h>

#include "absl/status/statusor.h"

#define HONE_CUDA_FUNCTIONS(EACH)   \
  EACH(cuCtxGetCurrent)             \
  EACH(cuCtxGetDevice)              \
  EACH(cuCtxPopCurrent)             \
  EACH(cuCtxPushCurrent)            \
  EACH(cuCtxSynchronize)            \
  EACH(cuDeviceGet)                 \
  EACH(cuDeviceGetAttribute)        \
  EACH(cuDeviceGetCount)            \
  EACH(cuDeviceGetName)             \
  EACH(cuDeviceGetUuid_v2)          \
  EACH(cuDevicePrimaryCtxRelease)   \
  EACH(cuDevicePrimaryCtxRetain)    \
  EACH(cuDeviceTotalMem)            \
  EACH(cuDriverGetVersion)          \
  EACH(cuEventCreate)               \
  EACH(cuEventDestroy)              \
  EACH(cuEventElapsedTime)          \
  EACH(cuEventRecordWithFlags)      \
  EACH(cuGetErrorName)              \
  EACH(cuGetErrorString)            \
  EACH(cuGraphDestroy)              \
  EACH(cuGraphExecDestroy)          \
  EACH(cuGraphInstantiateWithFlags) \
  EACH(cuGraphLaunch)               \
  EACH(cuGraphUpload)               \
  EACH(cuInit)                      \
  EACH(cuKernelGetAttribute)        \
  EACH(cuKernelGetFunction)         \
  EACH(cuKernelSetAttribute)        \
  EACH(cuLaunchKernelEx)            \
  EACH(cuLibraryGetGlobal)          \
  EACH(cuLibraryGetKernel)          \
  EACH(cuLibraryLoadData)           \
  EACH(cuLibraryUnload)             \
  EACH(cuMemAlloc)                  \
  EACH(cuMemAllocFromPoolAsync)     \
  EACH(cuMemFreeAsync)              \
  EACH(cuMemPoolCreate)             \
  EACH(cuMemPoolDestroy)            \
  EACH(cuMemPoolSetAttribute)       \
  EACH(cuMemFree)                   \
  EACH(cuMemcpyDtoDAsync)           \
  EACH(cuMemcpyDtoH)                \
  EACH(cuMemcpyHtoD)                \
  EACH(cuMemsetD8Async)             \
  EACH(cuStreamBeginCapture)        \
  EACH(cuStreamCreate)              \
  EACH(cuStreamDestroy)             \
  EACH(cuStreamEndCapture)          \
  EACH(cuStreamGetCtx)              \
  EACH(cuStreamSynchronize)         \
  EACH(cuTensorMapEncodeTiled)      \
  EACH(cuThreadExchangeStreamCaptureMode)

// Calls a function of the driver, which must be open, and gives its result as a status.
#define HONE_CUDA(function, ...) ::hone::CudaStatus(::hone::Cuda().function(__VA_ARGS__), #function)

namespace hone {

struct CudaApi {
#define HONE_DECLARE(function) decltype(&::function) function = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): the names are NVIDIA's.
  HONE_CUDA_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};

// Opens and initialises the driver, once.
absl::Status OpenCuda();

// OpenCuda() must have succeeded.
const CudaApi& Cuda();

// RESOURCE_EXHAUSTED when memory is short.
absl::Status CudaStatus(CUresult result, const char* function);

// Makes a context current on this thread while it lives.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context)
      : pushed_(Cuda().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (pushed_) Cuda().cuCtxPopCurrent(&popped);
  }

 private:
  bool pushed_;
};

// While it lives, this thread may load code and allocate without breaking a graph capture.
class BesideCapture {
 public:
  BesideCapture() { Cuda().cuThreadExchangeStreamCaptureMode(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;
  ~BesideCapture() { Cuda().cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace hone
