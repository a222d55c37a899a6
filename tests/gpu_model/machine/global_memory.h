#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace hone::gpu_model {

// The device's allocations. An address is the host's, and pages cost nothing until they are
// touched, so a tensor may span many gigabytes.
class GlobalMemory {
 public:
  GlobalMemory() = default;
  GlobalMemory(const GlobalMemory&) = delete;
  GlobalMemory& operator=(const GlobalMemory&) = delete;
  ~GlobalMemory();

  // Zero if the host has no room.
  uint64_t Allocate(uint64_t bytes);
  void Free(uint64_t address);

  // Null unless the whole range is inside one allocation.
  std::byte* Find(uint64_t address, uint64_t bytes) const;

 private:
  struct Allocation {
    std::byte* data = nullptr;
    uint64_t bytes = 0;
  };

  std::map<uint64_t, Allocation> allocations_;
};

}  // namespace hone::gpu_model
