// A warp of a consumer warpgroup, which multiplies its strips of each tile and stores them.
#pragma once

#include "kernels/device/ptx/registers.cuh"
#include "kernels/families/sm90/multiplier.cuh"
#include "kernels/families/sm90/slices.cuh"
#include "kernels/families/sm90/split_k.cuh"
#include "kernels/families/sm90/split_tail.cuh"
#include "kernels/families/sm90/turns.cuh"
#include "kernels/families/tma/placement.cuh"

namespace hone::device::sm90 {

template <typename Spec>
class Consumer {
  static constexpr layout::Sm90Block kBlock = Spec::kBlock;
  using E = typename Spec::Epilogue;
  using Epilogue = StripEpilogue<E, kBlock.strips>;
  using Loop = Multiplier<typename Spec::Left, typename Spec::Right, kBlock>;
  using Tail = TailSums<kBlock, typename Loop::Sum>;

 public:
  using Split = SplitK<kBlock, typename Loop::Sum>;

  // `maps` are the epilogue's.
  HONE_DEVICE Consumer(const EpilogueParams<E>& params, const TensorMap* maps,
                       const Work<kBlock>& work, int warp, int lane)
      : params_(params), maps_(maps), work_(work), warp_(warp), lane_(lane) {}

  HONE_DEVICE void Run() const {
    constexpr int kEpilogueOffset = kBlock.EpilogueOffset();
    const int consumer = warp_ / layout::kWarpgroupWarps;
    if constexpr (kIsSliced) {
      if (consumer > 0) return RunLaterSlice(consumer);
    }
    const int first_strip = FirstStrip();
    const Loop loop(work_, FirstSlab(), 0, lane_);
    Epilogue epilogue(params_, maps_, SharedBase() + kEpilogueOffset, warp_, lane_);
    typename Loop::Position at;
    Turns<kBlock> turns(work_, consumer);
    turns.SkipToFirst(at);
    WaitForOperands<kBlock>();

    for (const U32 item : turns.Start()) {
      TileCoord coord{};
      const int steps = work_.Steps(item);
      typename Loop::Sums sums;
      turns.BeforeTile(item);
      loop.Run(at, steps, sums, [&](int step) {
        // Its divisions take hundreds of cycles, which pass here while the tensor cores work.
        if (step == 0) coord = work_.CoordOf(item);
        if (kHasInputs && step == Min(1, steps - 1) && !work_.IsInTail(item))
          epilogue.Prefetch(TileOf(coord, first_strip));
        turns.AfterIssue(item, step, steps);
        if (step > 1) epilogue.Advance();
      });
      turns.AfterTile(at, steps);

      if constexpr (kIsSliced) Slices<kBlock>(work_, item).AddTo(sums);
      if constexpr (kBlock.split_k > 1) Split(work_, lane_).Reduce(first_strip, sums);
      if constexpr (kBlock.splits_tail) {
        if (work_.IsInTail(item)) {
          // The later steps wait only for this one, so it must not end before the one ahead.
          if constexpr (kBlock.strips.IsAtomic()) WaitForPreviousGrid();
          Tail(work_, item, Opaque(lane_)).Store(first_strip, sums);
          continue;
        }
      }
      epilogue.Run(TileOf(coord, first_strip), Floats{sums}, turns.SpareBarrier());
    }
    epilogue.Finish();
  }

  // In a later kernel: adds up the parts of one tile of the tail, and stores it.
  HONE_DEVICE void FinishTail() const {
    const U32 item = work_.tail().first + work_.First();
    const auto tile = TileOf(work_.CoordOf(item), FirstStrip());
    Epilogue epilogue(params_, maps_, SharedBase(), warp_, lane_);
    if constexpr (E::kReductions.kSize > 0 || kBlock.Overlaps()) AllowNextGrid();
    WaitForPreviousGrid();
    if constexpr (kHasInputs) epilogue.Prefetch(tile);

    const Tail parts(work_, item, lane_);
    typename Loop::Sums sums;
    HONE_UNROLL
    for (int slab = 0; slab < Loop::kSlabs; ++slab) {
      parts.Load(FirstStrip() + slab * layout::kWarpgroupWarps,
                 static_cast<int>(work_.tail().unfolded_parts), sums[slab]);
    }
    epilogue.Run(tile, Floats{sums}, 1 + warp_ / layout::kWarpgroupWarps);
    epilogue.Finish();
  }

 private:
  static constexpr bool kHasInputs = E::kScalars.kSize + E::kInputs.kSize > 0;
  static constexpr bool kIsSliced = kBlock.Slices() > 1;
  static constexpr int kSharers = kBlock.ConsumersPerTile();
  static_assert(kBlock.Slabs() % kSharers == 0, "Consumers share a tile in whole slabs.");

  // The sums as the epilogue reads them.
  struct Floats {
    struct Slab {
      HONE_DEVICE float Get(int index) const {
        if constexpr (Spec::kStoresBits) return BitCast<float>(sum.Get(index));
        return static_cast<float>(sum.Get(index));
      }
      const typename Loop::Slab& sum;
    };

    HONE_DEVICE Slab operator[](int slab) const { return {sums[slab]}; }
    const typename Loop::Sums& sums;
  };

  // It only multiplies, and the first consumer stores its sums.
  HONE_DEVICE void RunLaterSlice(int slice) const {
    const Loop loop(work_, 0, slice, lane_);
    typename Loop::Position at;
    for (const U32 item : work_.Items()) {
      typename Loop::Sums sums;
      loop.Run(at, work_.Steps(item), sums, [](int /*step*/) {});
      Slices<kBlock>(work_, item).Leave(slice, sums);
    }
  }

  HONE_DEVICE int FirstSlab() const {
    return kSharers < kBlock.consumers ? 0 : warp_ / layout::kWarpgroupWarps * Loop::kSlabs;
  }
  HONE_DEVICE int FirstStrip() const {
    return FirstSlab() * layout::kWarpgroupWarps + warp_ % layout::kWarpgroupWarps;
  }

  HONE_DEVICE typename Epilogue::Tile TileOf(const TileCoord& coord, int first_strip) const {
    return PlaceTile<layout::kWarpgroupWarps, kSharers>(
        params_, work_, coord, first_strip,
        [&](int strip) { return Split(work_, 0).Stores(strip); });
  }

  const EpilogueParams<E>& params_;
  const TensorMap* maps_;
  const Work<kBlock>& work_;
  int warp_;
  int lane_;
};

}  // namespace hone::device::sm90
