#include "tests/gpu_model/machine/global_memory.h"

#include <sys/mman.h>

namespace hone::gpu_model {
namespace {

// Keeps a stray access from landing in the next allocation.
constexpr uint64_t kGapBytes = uint64_t{1} << 26;

}  // namespace

GlobalMemory::~GlobalMemory() {
  while (!allocations_.empty()) Free(allocations_.begin()->first);
}

uint64_t GlobalMemory::Allocate(uint64_t bytes) {
  void* data = mmap(nullptr, bytes + kGapBytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return 0;
  // With huge pages, touching one row would clear two megabytes.
  madvise(data, bytes + kGapBytes, MADV_NOHUGEPAGE);
  const auto address = reinterpret_cast<uint64_t>(data);
  allocations_[address] = {static_cast<std::byte*>(data), bytes};
  return address;
}

void GlobalMemory::Free(uint64_t address) {
  if (const auto node = allocations_.extract(address)) {
    munmap(node.mapped().data, node.mapped().bytes + kGapBytes);
  }
}

std::byte* GlobalMemory::Find(uint64_t address, uint64_t bytes) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  const uint64_t offset = address - start;
  const bool inside = offset <= allocation.bytes && bytes <= allocation.bytes - offset;
  return inside ? allocation.data + offset : nullptr;
}

}  // namespace hone::gpu_model
