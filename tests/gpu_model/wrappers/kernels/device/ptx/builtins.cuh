// The headers in this folder stand in for their namesakes in kernels/device/ptx/, which hold the
// contracts. They include no standard header, so that a kernel compiles quickly.
#pragma once

#include "kernels/device/types.cuh"

#define HONE_DEVICE inline
#define HONE_UNROLL
#define HONE_NO_UNROLL

#define HONE_KERNEL(name, Kernel)                                                               \
  extern "C" __attribute__((visibility("default"))) const hone::gpu_model::KernelEntry name = { \
      [](const void* params) { Kernel::Run(*static_cast<const Kernel::Params*>(params)); },     \
      sizeof(Kernel::Params), Kernel::kThreads, Kernel::kBlocksPerSm};

// A wrapper's last parameter: the line that calls it.
#define HONE_SITE hone::gpu_model::Site site = {__builtin_FILE(), __builtin_LINE()}

namespace hone::gpu_model {

struct Site {
  const char* file = "";
  int line = 0;
};

struct KernelEntry {
  void (*run)(const void* params);
  int params_bytes;
  int threads;
  int blocks_per_sm;
};

}  // namespace hone::gpu_model

namespace hone::device {

int ThreadIndex();
int BlockIndex();
int BlockCount();
SharedAddress SharedBase();

inline float MultiplyAdd(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double MultiplyAdd(double a, double b, double c) { return __builtin_fma(a, b, c); }

}  // namespace hone::device
