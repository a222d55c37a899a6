// Warp collectives, and barriers of a block and a cluster.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

// The collectives need all 32 lanes.
HONE_DEVICE void SyncWarp() { __syncwarp(); }

// T is int, U32, float or double. Shuffles order no memory access.
template <typename T>
HONE_DEVICE T Shuffle(T value, int from_lane) {
  return __shfl_sync(~0U, value, from_lane);
}

// From the lane whose number differs from this one's in the bits of `lane_mask`.
template <typename T>
HONE_DEVICE T ShuffleXor(T value, int lane_mask) {
  return __shfl_xor_sync(~0U, value, lane_mask);
}

// True in one lane, the same one each time.
HONE_DEVICE bool ElectOne() {
  U32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

HONE_DEVICE void SyncBlock() { asm volatile("bar.sync 0;" ::: "memory"); }

// Barrier `id`, 1 to 15, completes when `threads` threads have reached it, in whole warps.
HONE_DEVICE void SyncNamed(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

HONE_DEVICE void ArriveNamed(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// Every thread of the cluster arrives, in whole warps. The arrival orders no memory access, except
// mbarrier initialisations before a FenceMbarrierInit().
HONE_DEVICE void ClusterArriveRelaxed() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}

HONE_DEVICE void ClusterWait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

HONE_DEVICE int ClusterRank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

// The same place in the shared memory of block `rank` of the cluster.
HONE_DEVICE SharedAddress MapToBlock(SharedAddress address, int rank) {
  SharedAddress mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

}  // namespace hone::device
