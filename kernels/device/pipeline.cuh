// A ring of shared-memory stages between one producer thread and the consumer warps.
#pragma once

#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/ptx/sync.cuh"

namespace hone::device {

// A thread's place in the ring.
template <int stages>
struct RingPosition {
  U32 stage = 0;
  int phase = 0;

  HONE_DEVICE void Advance() {
    if (++stage == stages) {
      stage = 0;
      phase ^= 1;
    }
  }

  HONE_DEVICE void Advance(U32 steps) {
    phase ^= static_cast<int>((stage + steps) / stages % 2);
    stage = (stage + steps) % stages;
  }
};

// Each stage has a "full" barrier, which counts the bytes that land in it, and an "empty" one,
// which counts the warps that are done with it. With multicast, `peers` blocks fill each other's
// stages, so a warp reports to all of them.
template <int stages, int peers>
class Pipeline {
 public:
  using Position = RingPosition<stages>;

  HONE_DEVICE Pipeline(SharedAddress barriers, int first_peer_rank)
      : barriers_(barriers), first_peer_rank_(first_peer_rank) {}

  // For one thread. `readers` is the number of warps in a block that read a stage, and `copiers`
  // that of threads which fill it by cp.async.
  HONE_DEVICE void Initialize(int readers, int copiers) const {
    HONE_UNROLL
    for (int stage = 0; stage < stages; ++stage) {
      MbarrierInit(Full(stage), 1 + copiers);
      MbarrierInit(Empty(stage), readers * peers);
    }
  }

  // The barrier on which a stage's bytes are counted.
  HONE_DEVICE SharedAddress Full(U32 stage) const { return barriers_ + 8 * stage; }

  // On the first lap this asks for the phase before the first, which counts as complete.
  HONE_DEVICE void WaitEmpty(const Position& at) const {
    MbarrierWait(Empty(at.stage), at.phase ^ 1);
  }

  // Waits until the stage is free, and then expects `bytes` in it.
  HONE_DEVICE void Acquire(const Position& at, int bytes) const {
    WaitEmpty(at);
    MbarrierArriveExpectBytes(Full(at.stage), bytes);
  }

  // The producer's last call. A block must outlive its peers' arrivals on its barriers.
  HONE_DEVICE void Drain(Position at) const {
    if constexpr (peers > 1) {
      HONE_NO_UNROLL
      for (int i = 0; i < stages; ++i, at.Advance()) WaitEmpty(at);
    }
  }

  HONE_DEVICE void WaitFull(const Position& at) const { MbarrierWait(Full(at.stage), at.phase); }

  // For all lanes of a warp that has finished reading the stage.
  HONE_DEVICE void Release(U32 stage, int lane) const {
    if constexpr (peers == 1) {
      if (lane == 0) MbarrierArrive(Empty(stage));
    } else {
      if (lane < peers) MbarrierArriveRemote(MapToBlock(Empty(stage), first_peer_rank_ + lane));
    }
  }

 private:
  HONE_DEVICE SharedAddress Empty(U32 stage) const { return Full(stages + stage); }

  SharedAddress barriers_;
  int first_peer_rank_;
};

}  // namespace hone::device
