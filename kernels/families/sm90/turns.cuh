// One consumer's turns at the tensor cores. Sliced consumers take no turns. The others differ only
// in this:
//
//   cooperative  0: [tile 0 ]e[tile 1 ]e      staggered  0: [tile 0 ]e[tile 1 ]e
//                1: [tile 0 ]e[tile 1 ]e                 1:   [tile 0 ]e[tile 1 ]e
//
//   ping-pong    0: [tile 0]eee     [tile 2]eee          e is the epilogue
//                1:         [tile 1]eee     [tile 3]eee
#pragma once

#include "kernels/families/sm90/stages.cuh"

namespace hone::device::sm90 {

template <layout::Sm90Block block>
class Turns {
 public:
  using Position = RingPosition<block.stages>;

  HONE_DEVICE Turns(const Work<block>& work, int consumer)
      : work_(work), consumer_(consumer), first_(work.First()) {}

  // For the consumer's place in the ring, before its first tile.
  HONE_DEVICE void SkipToFirst(Position& at) {
    if (kPingPong && consumer_ == 1) {
      first_ += work_.Stride();
      at.Advance(work_.Steps(first_));
    }
  }

  // Returns the consumer's work items, once it may begin them.
  HONE_DEVICE auto Start() const {
    if (kStaggered && consumer_ > 0 && first_ < work_.End()) Await();
    return work_.template Items<kPingPong ? 2 : 1>(first_);
  }

  HONE_DEVICE void BeforeTile(U32 item) const {
    if (kPingPong && item != work_.First()) Await();
  }

  HONE_DEVICE void AfterIssue(U32 item, int step, int steps) const {
    if (kPingPong && step == steps - 1 && item + work_.Stride() < work_.End()) Give(1 - consumer_);
    if (kStaggered && item == work_.First() && step == Min(1, steps - 1) &&
        consumer_ + 1 < block.consumers) {
      Give(consumer_ + 1);
    }
  }

  // Skips the stages of the other consumer's tile.
  HONE_DEVICE void AfterTile(Position& at, int steps) const {
    if constexpr (kPingPong) at.Advance(steps);
  }

  // A named barrier that no turn uses, for the consumer's epilogue.
  HONE_DEVICE int SpareBarrier() const { return 1 + block.consumers + consumer_; }

 private:
  static constexpr bool kPingPong = block.schedule == layout::Schedule::kPingPong;
  static constexpr bool kStaggered = block.schedule == layout::Schedule::kStaggered;
  static_assert(!kPingPong || block.consumers == 2, "Ping-pong takes two consumers.");
  static_assert(!kPingPong || !block.splits_tail, "Ping-pong needs tiles of equal length.");

  // A turn is a named barrier between a consumer and the one before it.
  HONE_DEVICE void Await() const { SyncNamed(1 + consumer_, 2 * layout::kWarpgroupThreads); }
  HONE_DEVICE static void Give(int consumer) {
    ArriveNamed(1 + consumer, 2 * layout::kWarpgroupThreads);
  }

  const Work<block>& work_;
  int consumer_;
  U32 first_;
};

}  // namespace hone::device::sm90
