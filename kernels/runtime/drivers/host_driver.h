// The host's CPU as a device.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/runtime/drivers/driver.h"
#include "kernels/runtime/drivers/host_cpu.h"

namespace hone {

// A kernel of a CPU binary, which is a shared object: an extern "C" function, called once for each
// block, on any thread and in any order. `shared` is the step's `shared_bytes` of dirty memory,
// aligned to a page, that no other block uses meanwhile.
using HostKernel = void (*)(const void* parameter, int64_t block, void* shared);

// What calls a user's function there, once and on the caller's thread.
using HostFunction = void (*)(const void* const* parameters);

// Addresses are plain pointers, and every call is done when it returns. Blocks run on HostCores()
// threads, the caller's among them. Thread-safe: launches take turns.
std::unique_ptr<Driver> MakeHostDriver();

}  // namespace hone
