// Rings of buffers that warps hand to each other.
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

// Each place in a ring has a "full" barrier for those who use it, and an "empty" one for those who
// fill it.
template <int stages>
class Ring {
 public:
  using Position = RingPosition<stages>;

  HONE_DEVICE explicit Ring(SharedAddress barriers) : barriers_(barriers) {}

  // For one thread.
  HONE_DEVICE void ExpectArrivals(int to_fill, int to_empty) const {
    HONE_UNROLL
    for (int stage = 0; stage < stages; ++stage) {
      MbarrierInit(Full(stage), to_fill);
      MbarrierInit(Empty(stage), to_empty);
    }
  }

  HONE_DEVICE SharedAddress Full(U32 stage) const { return barriers_ + 8 * stage; }
  HONE_DEVICE SharedAddress Empty(U32 stage) const { return Full(stages + stage); }

  HONE_DEVICE void WaitFull(const Position& at) const { MbarrierWait(Full(at.stage), at.phase); }

  // On the first lap this asks for the phase before the first, which counts as complete.
  HONE_DEVICE void WaitEmpty(const Position& at) const {
    MbarrierWait(Empty(at.stage), at.phase ^ 1);
  }

  // A block must outlive the arrivals that come to its barriers from elsewhere.
  HONE_DEVICE void WaitAllEmpty(Position at) const {
    HONE_NO_UNROLL
    for (int i = 0; i < stages; ++i, at.Advance()) WaitEmpty(at);
  }

 private:
  SharedAddress barriers_;
};

// Its full barriers count the bytes that land in a stage, and its empty ones the warps that are
// done with it. With multicast, `peers` blocks fill each other's stages, so a warp reports to all
// of them.
template <int stages, int peers>
class Pipeline : public Ring<stages> {
 public:
  using Position = RingPosition<stages>;

  HONE_DEVICE Pipeline(SharedAddress barriers, int first_peer_rank)
      : Ring<stages>(barriers), first_peer_rank_(first_peer_rank) {}

  // For one thread. `readers` is the number of warps in a block that read a stage, and `copiers`
  // that of threads which fill it by cp.async.
  HONE_DEVICE void Initialize(int readers, int copiers) const {
    this->ExpectArrivals(1 + copiers, readers * peers);
  }

  // Waits until the stage is free, and then expects `bytes` in it.
  HONE_DEVICE void Acquire(const Position& at, int bytes) const {
    this->WaitEmpty(at);
    MbarrierArriveExpectBytes(this->Full(at.stage), bytes);
  }

  // The producer's last call.
  HONE_DEVICE void Drain(Position at) const {
    if constexpr (peers > 1) this->WaitAllEmpty(at);
  }

  // For all lanes of a warp that has finished reading the stage.
  HONE_DEVICE void Release(U32 stage, int lane) const {
    if constexpr (peers == 1) {
      if (lane == 0) MbarrierArrive(this->Empty(stage));
    } else {
      if (lane < peers)
        MbarrierArriveRemote(MapToBlock(this->Empty(stage), first_peer_rank_ + lane));
    }
  }

 private:
  int first_peer_rank_;
};

}  // namespace hone::device
