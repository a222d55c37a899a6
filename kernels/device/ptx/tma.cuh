// Copies of boxes between global and shared memory, through 3-D tensor maps. Shared addresses are
// multiples of 128, and `x` runs along the contiguous dimension.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

HONE_DEVICE void PrefetchTensorMap(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Counts the whole box's bytes on `barrier`, those outside the tensor too.
HONE_DEVICE void TmaLoad(SharedAddress to, const TensorMap& map, int x, int y, int z,
                         SharedAddress barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier)
      : "memory");
}

// The same, to the same offsets in every block whose rank's bit is set in `blocks`.
HONE_DEVICE void TmaLoadMulticast(SharedAddress to, const TensorMap& map, int x, int y, int z,
                                  SharedAddress barrier, U16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "h"(blocks)
      : "memory");
}

// Blackwell's: as TmaLoad(), but `barrier` comes from MapToBlock(), and is either block's of a
// pair.
HONE_DEVICE void TmaLoadInPair(SharedAddress to, const TensorMap& map, int x, int y, int z,
                               SharedAddress barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier)
      : "memory");
}

// Blackwell's: four rows, through a 2-D map whose box has one. With two `blocks`, `barrier` is as
// for TmaLoadInPair().
template <int blocks>
HONE_DEVICE void TmaGather(SharedAddress to, const TensorMap& map, int x, const int (&rows)[4],
                           SharedAddress barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.tile::gather4.mbarrier::complete_tx::bytes"
      ".cta_group::%8 [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(to),
      "l"(&map), "r"(x), "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(barrier),
      "n"(blocks)
      : "memory");
}

// Clips exactly along y and z, but along x only to the next multiple of 16 bytes.
HONE_DEVICE void TmaStore(const TensorMap& map, int x, int y, int z, SharedAddress from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
      "r"(x), "r"(y), "r"(z), "r"(from)
      : "memory");
}

// Blackwell's: TmaGather() in reverse, as a store. No row may be negative.
HONE_DEVICE void TmaScatter(const TensorMap& map, int x, const int (&rows)[4], SharedAddress from) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group"
      " [%0, {%1, %2, %3, %4, %5}], [%6];" ::"l"(&map),
      "r"(x), "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(from)
      : "memory");
}

// Makes a group of this thread's stores since the last commit.
HONE_DEVICE void TmaStoreCommit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns when all but this thread's newest `pending` groups have read their shared memory.
template <int pending>
HONE_DEVICE void TmaStoreWaitRead() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

// Orders this thread's ordinary shared-memory accesses before later ones by TMA or wgmma.
HONE_DEVICE void FenceProxyAsync() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The same for its ordinary accesses to global memory. It takes far longer.
HONE_DEVICE void FenceProxyAsyncGlobal() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

}  // namespace hone::device
