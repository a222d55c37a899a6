// The one way from a launch plan to a device.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/problem/problem.h"

namespace hone {

// An address in the device's memory, which the host may not be able to read.
using Address = uint64_t;

// A CUstream, or null for the default one. Drivers without streams ignore it.
using Stream = void*;

// A loaded function. It stays valid until its binary is unloaded.
using KernelHandle = void*;
using BinaryHandle = void*;

inline constexpr int kMaxTensorMapRank = 5;

// What cuTensorMapEncodeTiled takes. Dimensions run from the contiguous one outwards. Loads fill
// elements outside the tensor with zeros.
struct TensorMapSpec {
  int element_bytes = 0;
  int rank = 0;
  Address address = 0;
  std::array<uint64_t, kMaxTensorMapRank> extents{};
  std::array<uint64_t, kMaxTensorMapRank - 1> stride_bytes{};  // Of dimensions 1 and up.
  std::array<uint32_t, kMaxTensorMapRank> box{};
  int swizzle_bytes = 0;
  int l2_promotion_bytes = 0;
  bool rounds_to_tf32 = false;
  bool wide_chunks = false;

  // Whether the memory behind it is sure to be so large. An extent near the most that there can be
  // stands for one that is unknown, as that of rows to gather from in a plan of version 1.
  bool Spans(uint64_t bytes) const {
    uint64_t spanned = extents[0] * element_bytes;
    for (int i = 1; i < rank; ++i) {
      if (extents[i] >= uint64_t{1} << 30) return false;
      spanned += (extents[i] - 1) * stride_bytes[i - 1];
    }
    return spanned >= bytes;
  }
};

inline constexpr size_t kTensorMapBytes = 128;
inline constexpr size_t kTensorMapAlignBytes = 64;

struct LaunchShape {
  int64_t blocks = 0;
  int threads = 0;
  int cluster_blocks = 1;
  int shared_bytes = 0;
  bool overlaps_previous = false;  // As in v1::KernelStep. A driver may ignore it.
};

// How a user's function is launched.
struct FunctionGrid {
  std::array<unsigned, 3> blocks = {1, 1, 1};
  std::array<unsigned, 3> threads = {1, 1, 1};
  unsigned shared_bytes = 0;
};

// A `__constant__` or `__device__` variable of a binary.
struct DeviceVariable {
  Address address = 0;
  int64_t bytes = 0;
};

// One operand of a call.
struct Tensor {
  Address address = 0;
  int64_t leading = 0;       // In elements.
  int64_t batch_stride = 0;  // In elements.
};

// D = epilogue(alpha * A * B + beta * C), by one of cuBLASLt's algorithms.
struct CublasltCall {
  const std::map<std::string, int64_t>* attributes = nullptr;  // As in v1::CublasltStep.
  std::array<Matrix, 3> matrices;                              // A, B and D.
  std::array<Tensor, 3> tensors;
  int64_t batch = 1;
  Address workspace = 0;
  int64_t workspace_bytes = 0;
  uint32_t epilogue = 0;  // A cublasLtEpilogue_t, or zero for none.
  // These have D's type, and the matrices its order.
  std::optional<Tensor> bias;
  std::optional<Tensor> auxiliary;
  std::optional<Tensor> addend;
  double alpha = 1;
  double beta = 0;

  struct Scale {
    Address address = 0;
    int32_t mode = 0;  // A cublasLtMatmulMatrixScale_t.
  };
  std::array<std::optional<Scale>, 2> scales;  // Of A and B.
  bool fast_accumulation = false;
};

// Implemented for CUDA, for the host's CPU, and by the tests' GPU model. Launches, Fill, Copy and
// CallCublaslt only enqueue, and are safe during graph capture.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual absl::StatusOr<BinaryHandle> LoadBinary(absl::string_view binary) = 0;
  virtual void UnloadBinary(BinaryHandle binary) = 0;
  // Also lets the kernel use `shared_bytes` of dynamic shared memory.
  virtual absl::StatusOr<KernelHandle> FindKernel(BinaryHandle binary, const std::string& name,
                                                  int shared_bytes) = 0;

  // Writes kTensorMapBytes at `map`, which is aligned to kTensorMapAlignBytes.
  virtual absl::Status EncodeTensorMap(const TensorMapSpec& spec, void* map) = 0;
  // `parameter` is the kernel's one struct, aligned to kTensorMapAlignBytes.
  virtual absl::Status Launch(KernelHandle kernel, const LaunchShape& shape,
                              std::span<const std::byte> parameter, Stream stream) = 0;
  virtual absl::Status Fill(Address address, uint8_t value, int64_t bytes, Stream stream) = 0;
  virtual absl::Status CallCublaslt(const CublasltCall& call, Stream stream) = 0;

  // Only users' kernels need these four. Their arrays are aligned as this device's usual
  // allocators align them.
  virtual int64_t ArrayAlignBytes() const { return 256; }
  // Each of `parameters` points to a parameter's value.
  virtual absl::Status LaunchFunction(KernelHandle /*kernel*/, const FunctionGrid& /*grid*/,
                                      std::span<const void* const> /*parameters*/,
                                      Stream /*stream*/) {
    return absl::UnimplementedError("this device runs no user's kernel");
  }
  // As the work of `stream` sees it.
  virtual absl::StatusOr<DeviceVariable> FindVariable(BinaryHandle /*binary*/,
                                                      const std::string& /*name*/,
                                                      Stream /*stream*/) {
    return absl::UnimplementedError("only a CUDA kernel has variables to set");
  }
  virtual absl::Status Copy(Address /*to*/, Address /*from*/, int64_t /*bytes*/,
                            Stream /*stream*/) {
    return absl::UnimplementedError("this device runs no user's kernel");
  }

  // Aligned to 256 bytes. RESOURCE_EXHAUSTED when memory is short.
  virtual absl::StatusOr<Address> Allocate(int64_t bytes) = 0;
  virtual void Free(Address address) = 0;
  // The same for the work that a stream gets between the two calls. They neither wait nor break a
  // capture. A driver that is done with its work when a call returns needs nothing more.
  virtual absl::StatusOr<Address> AllocateOn(Stream /*stream*/, int64_t bytes) {
    return Allocate(bytes);
  }
  virtual void FreeOn(Stream /*stream*/, Address address) { Free(address); }
  // These three return when all earlier work, and their own, is done. They report a kernel's fault.
  virtual absl::Status Upload(Address to, std::span<const std::byte> from) = 0;
  virtual absl::Status Download(std::span<std::byte> to, Address from) = 0;
  virtual absl::Status Synchronize() = 0;
};

}  // namespace hone
