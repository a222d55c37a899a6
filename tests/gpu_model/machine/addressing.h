// From a kernel's addresses to bytes, with their bounds and alignment checked.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {

inline void CheckAligned(const Origin& origin, uint64_t address, int align_bytes) {
  if ((address & (align_bytes - 1)) != 0) {
    Fail(kMisaligned, origin, "uses address 0x", absl::Hex(address), ", which is no multiple of ",
         align_bytes);
  }
}

inline std::byte* GlobalBytes(const Grid& grid, const Origin& origin, uint64_t address, int bytes) {
  std::byte* data = grid.memory->Find(address, bytes);
  if (data == nullptr) {
    Fail(kOutOfBounds, origin, "uses ", bytes, " bytes at global address 0x", absl::Hex(address),
         ", which no allocation holds");
  }
  return data;
}

inline std::byte* SharedBytes(Block& block, const Origin& origin, uint32_t offset, int bytes) {
  if (offset < kSharedStart || offset + bytes > block.shared.size()) {
    Fail(kOutOfBounds, origin, "uses ", bytes, " bytes at byte ", int64_t{offset} - kSharedStart,
         " of ", block.shared.size() - kSharedStart, " in shared memory");
  }
  return &block.shared[offset];
}

inline Block& BlockOfRank(const Thread& thread, Site site, uint32_t rank) {
  std::vector<Block>& blocks = thread.block->cluster->blocks;
  if (rank >= blocks.size()) {
    Fail(kOutOfBounds, thread.At(site), "names block ", rank, " of a cluster of ", blocks.size());
  }
  return blocks[rank];
}

// For an address in the shared::cluster window.
inline Block& BlockOf(const Thread& thread, Site site, device::SharedAddress address) {
  return BlockOfRank(thread, site, address >> kRankShift);
}

// For an address in the shared::cta window.
inline uint32_t OwnOffset(const Thread& thread, Site site, device::SharedAddress address) {
  if (&BlockOf(thread, site, address) != thread.block) {
    Fail(kOutOfBounds, thread.At(site),
         "gives a peer's address to an instruction for its own block");
  }
  return SharedOffset(address);
}

// XORs the number of a 16-byte chunk with the bits from 7 up, over a span of `swizzle_bytes`. Wide
// chunks have 32 bytes.
inline uint32_t Swizzled(uint32_t offset, int swizzle_bytes, bool wide_chunks) {
  if (wide_chunks) return offset ^ (offset >> 2 & 0x60);
  return swizzle_bytes == 0 ? offset : offset ^ (offset >> 3 & (swizzle_bytes - 16));
}

// The block of rank `rank` in the pair that the thread's block belongs to, or with one block its
// own.
inline Block& BlockOfGroup(const Thread& thread, Site site, int blocks, int rank) {
  return BlockOfRank(thread, site, thread.block->rank / blocks * blocks + rank);
}

// An ordinary access by any lane of the running warp.
const std::byte* ReadShared(Thread& thread, device::SharedAddress address, int bytes,
                            int align_bytes, Site site);
std::byte* WriteShared(Thread& thread, device::SharedAddress address, int bytes, int align_bytes,
                       Site site);

}  // namespace hone::gpu_model
