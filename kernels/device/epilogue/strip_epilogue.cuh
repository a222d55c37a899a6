// Runs an epilogue on a warp's tensor-core accumulators, a chunk of columns at a time.
#pragma once

#include "kernels/device/epilogue/direct_access.cuh"
#include "kernels/device/epilogue/second_products.cuh"
#include "kernels/device/epilogue/staged_load.cuh"
#include "kernels/device/epilogue/staged_store.cuh"
#include "kernels/device/epilogue/strip_reductions.cuh"
#include "kernels/device/epilogue/swapped_blocks.cuh"
#include "kernels/device/epilogue/vector_inputs.cuh"
#include "kernels/device/ptx/registers.cuh"

namespace hone::device {

// Every method is for whole warpgroups.
template <typename E, layout::StripLayout strip_layout>
class StripEpilogue {
 public:
  using Tile = WarpTile<strip_layout.strips>;

  // `maps` are the staged outputs', and then the staged inputs'. `memory` is aligned to 1,024
  // bytes.
  HONE_DEVICE StripEpilogue(const EpilogueParams<E>& params, const TensorMap* maps,
                            SharedAddress memory, int warp, int lane)
      : params_(params),
        lane_(lane),
        stores_(maps, memory + warp * kStoreBytes, lane_),
        loads_(maps + kStoredTensors, memory + kLoadsOffset + warp * kLoadBytes,
               memory + kBarriersOffset + warp * strip_layout.loads.buffers * 8, lane_),
        vectors_(memory + kVectorsOffset + warp * kVectorBytes, warp % layout::kWarpgroupWarps,
                 lane_),
        sums_(memory + kSumsOffset + warp / layout::kWarpgroupWarps * kWarpgroupSumsBytes),
        warp_(warp % layout::kWarpgroupWarps) {}

  // Sends for the tile's inputs, and waits for none of them.
  HONE_DEVICE void Prefetch(const Tile& tile) {
    loads_.Start(tile, vectors_.Fetch({params_, tile.batch}, tile));
  }

  // For each step of the main loop after that. It waits only for what an earlier step sent
  // for.
  HONE_DEVICE void Advance() { vectors_.AdvanceSums(); }

  // `sums[s].Get(i)` is register i of strip s. The warpgroup has the named `barrier` to itself.
  template <typename Sums>
  HONE_DEVICE void Run(const Tile& tile, const Sums& sums, int barrier) {
    lane_ = Opaque(lane_);
    stores_.SetLane(lane_);
    loads_.SetLane(lane_);
    vectors_.SetLane(lane_);
    const Batch tensors = {params_, tile.batch};
    if constexpr (strip_layout.IsAtomic()) WaitForPreviousGrid();
    Pass pass = {tensors,
                 tile,
                 {tensors, sums_ + kReductionsOffset, warp_, lane_},
                 {tensors, sums_ + kBlocksOffset, warp_, lane_},
                 {sums_, warp_, lane_}};
    pass.needs = vectors_.Prepare(tensors, pass.shared);
    vectors_.Finish();
    vectors_.ShareColumns(barrier);
    pass.seconds.Share(sums, barrier);
    if constexpr (strip_layout.swapped) RunEarlyPhases(pass, sums, barrier);
    HONE_UNROLL
    for (int strip = 0; strip < strip_layout.strips; ++strip) {
      if (tile.strips[strip].rows > 0) {
        RunStrip(pass, strip, sums, sums[strip]);
      } else {
        HONE_UNROLL
        for (int i = 0; i < kChunksInStrip; ++i)
          loads_.Release(tile, pass.needs, strip * kChunksInStrip + i);
      }
    }
    pass.blocks.template EndPhase<kLastPhase>(tile, barrier);
    pass.reductions.EndTile(tile, barrier);
  }

  HONE_DEVICE void Finish() const { stores_.Finish(); }

 private:
  using Batch = Tensors<E, strip_layout.swapped>;
  static_assert(strip_layout.loads.buffers == 0 || strip_layout.stores.buffers > 0,
                "The reads of a staged input rely on the proxy fence of their chunk's store.");
  static constexpr int kLastPhase = E::kPhases - 1;
  static constexpr int kChunk = strip_layout.store_tile;
  static constexpr int kCount = kChunk / 2;
  static constexpr int kChunksInStrip = strip_layout.ChunksInStrip();
  static constexpr int kStoredTensors = strip_layout.stores.Tensors();
  static constexpr int kStoreBytes = strip_layout.stores.WarpBytes();
  static constexpr int kLoadBytes = strip_layout.loads.WarpBytes();
  static constexpr int kVectorBytes = strip_layout.VectorBytes();
  static constexpr int kWarpgroupSumsBytes = layout::kWarpgroupWarps * strip_layout.SumsBytes();
  // In a warpgroup's sums, which start with the products that its warps exchange.
  static constexpr int kBlocksOffset = layout::kWarpgroupWarps * strip_layout.ExchangeBytes();
  static constexpr int kReductionsOffset =
      kBlocksOffset + layout::kWarpgroupWarps * strip_layout.WideBlockBytes();
  static constexpr int kLoadsOffset = strip_layout.LoadsOffset();
  static constexpr int kVectorsOffset = strip_layout.VectorsOffset();
  static constexpr int kSumsOffset = strip_layout.SumsOffset();
  static constexpr int kBarriersOffset = strip_layout.BarriersOffset();

  // What lasts for one tile.
  struct Pass {
    const Batch& tensors;
    const Tile& tile;
    StripReductions<E, strip_layout> reductions;
    SwappedBlocks<E, strip_layout> blocks;
    SecondProducts<strip_layout> seconds;
    typename E::Arguments shared;
    U32 needs;
  };

  // With swapped operands a block may span several strips, so each phase takes all of them.
  template <typename Sums>
  HONE_DEVICE void RunEarlyPhases(Pass& pass, const Sums& sums, int barrier) {
    ForEach<kLastPhase>([&]<int phase>() {
      HONE_UNROLL
      for (int strip = 0; strip < strip_layout.strips; ++strip) {
        if (pass.tile.strips[strip].rows <= 0) continue;
        HONE_UNROLL
        for (int column = 0; column < strip_layout.columns; column += kChunk)
          RunChunk<phase>(pass, strip, column, sums, sums[strip]);
      }
      pass.blocks.template EndPhase<phase>(pass.tile, barrier);
    });
  }

  // `sum` is the strip's own of all `sums`.
  template <typename Sums, typename Sum>
  HONE_DEVICE void RunStrip(Pass& pass, int strip, const Sums& sums, const Sum& sum) {
    constexpr int kSpan = strip_layout.span_columns;
    pass.reductions.StartStrip();
    HONE_UNROLL
    for (int span = 0; span < strip_layout.columns; span += kSpan) {
      pass.reductions.StartSpan();
      ForEach<E::kPhases>([&]<int phase>() {
        if constexpr (phase == kLastPhase || !strip_layout.swapped) {
          HONE_UNROLL
          for (int i = 0; i < kSpan; i += kChunk) RunChunk<phase>(pass, strip, span + i, sums, sum);
          pass.reductions.template EndSpan<phase>(pass.tile.strips[strip], span);
        }
      });
    }
    pass.reductions.EndStrip(pass.tile, pass.tile.strips[strip]);
  }

  // Only the last phase needs the staged inputs.
  template <int phase, typename Sums, typename Sum>
  HONE_DEVICE void RunChunk(Pass& pass, int strip, int column, const Sums& sums, const Sum& sum) {
    const Strip& place = pass.tile.strips[strip];
    const int chunk = strip * kChunksInStrip + column / kChunk;
    typename E::Arguments elements[kCount];
    HONE_UNROLL
    for (int v = 0; v < kCount; ++v) {
      elements[v] = pass.shared;
      elements[v].column = ColumnOfD(place, column, v);
    }
    ReadProducts(sum, column, elements);
    if constexpr (strip_layout.second_rows > 0)
      pass.seconds.Read(sums, strip, column / 2, elements);
    if constexpr (phase == kLastPhase) loads_.Await(chunk);
    if constexpr (kLastPhase > 0) vectors_.RenewRows(strip);
    ForEach<E::kInputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kInputs[i];
      float values[kCount] = {};
      if constexpr (kPort.shape != Shape::kMatrix) {
        vectors_.template Read<i>(strip, column, values);
      } else if constexpr (strip_layout.loads.Has(kPort.tensor)) {
        if (phase == kLastPhase && (pass.needs >> i & 1) != 0)
          loads_.template Read<kPort>(chunk, values);
      } else {
        if ((pass.needs >> i & 1) != 0)
          LoadDirectly<kPort, strip_layout.rows>(pass.tensors, place, column, lane_, values);
      }
      HONE_UNROLL
      for (int v = 0; v < kCount; ++v) elements[v].inputs[i] = values[v];
    });
    pass.reductions.template ReadBlocks<phase>(column, elements);
    pass.blocks.template Read<phase>(strip, column, elements);

    typename E::Results results[kCount] = {};
    HONE_UNROLL
    for (int v = 0; v < kCount; ++v) {
      if (layout::AccumulatorRow(0, v) < strip_layout.rows)
        results[v] = E::template Apply<phase>(elements[v]);
    }
    if constexpr (phase == kLastPhase) {
      // A box that passes the end of its group would overwrite the next one's rows.
      const bool overruns = E::kGrouped && (strip_layout.swapped ? place.columns < column + kChunk
                                                                 : place.rows < layout::kStripRows);
      if (overruns) {
        loads_.FenceReads();
        StoreEach<true>(pass.tensors, place, column, results);
      } else {
        stores_.Store(E::kGrouped ? 0 : pass.tile.batch, params_.groups, place, column, results);
      }
      StoreEach<false>(pass.tensors, place, column, results);
      loads_.Release(pass.tile, pass.needs, chunk);
    }
    pass.reductions.template Add<phase>(place, column, results);
    pass.blocks.template Add<phase>(place, strip, column, results);
  }

  // Of a chunk's register `v`. The lane's share is kept apart from the constant one, and in a known
  // range, so that the compiler can settle a test such as n % 128 < 64.
  HONE_DEVICE U32 ColumnOfD(const Strip& place, int column, int v) const {
    const U32 lane = static_cast<U32>(lane_) % layout::kWarpThreads;
    if constexpr (strip_layout.swapped) {
      return (place.row + layout::AccumulatorRow(0, v)) | lane / 4;
    } else {
      return (place.column + column + layout::AccumulatorColumn(0, v)) | lane % 4 * 2;
    }
  }

  template <typename Sum>
  HONE_DEVICE void ReadProducts(const Sum& sum, int column,
                                typename E::Arguments (&elements)[kCount]) const {
    HONE_UNROLL
    for (int v = 0; v < kCount; v += 2) {
      const int index = column / 2 + v;
      HONE_UNROLL
      for (int i = 0; i < 2; ++i) {
        if constexpr (!strip_layout.swapped && E::kPairing == Pairing::kAlternate) {
          // Lanes 0 and 1 of a row need all four lanes' pairs of one group of products, and lanes 2
          // and 3 those of the next. Each lane sends one group's in each of two shuffles.
          const int group = 2 * (index - v % 4) + v % 4 + i;
          const float first = sum.Get(group);
          const float second = sum.Get(group + layout::kGroupRegisters);
          const bool odd = lane_ % 2 != 0;
          const bool upper = lane_ % 4 >= 2;
          const int source = lane_ - lane_ % 4 + 2 * (lane_ % 2) + (upper ? 1 : 0);
          const float early = Shuffle(odd ? second : first, source);
          const float late = Shuffle(odd ? first : second, source ^ 1);
          elements[v].acc[i] = upper ? late : early;
          elements[v + 1].acc[i] = upper ? early : late;
        } else {
          elements[v + i].acc[0] = sum.Get(index + i);
          if constexpr (!strip_layout.swapped && E::kPairing == Pairing::kHalves)
            elements[v + i].acc[1] = sum.Get(strip_layout.columns / 2 + index + i);
          if constexpr (!strip_layout.swapped && E::kPartner > 0)
            elements[v + i].acc[1] = PartnerInRow<E::kPartner>(sum, index + i);
        }
      }
    }
  }

  // Directly: the outputs that have a staging tile, or the others.
  template <bool staged>
  HONE_DEVICE void StoreEach(const Batch& tensors, const Strip& strip, int column,
                             const typename E::Results (&results)[kCount]) const {
    ForEach<E::kOutputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kOutputs[i];
      if constexpr (strip_layout.stores.Has(kPort.tensor) == staged) {
        float values[kCount];
        HONE_UNROLL
        for (int v = 0; v < kCount; ++v) values[v] = results[v].outputs[i];
        StoreDirectly<kPort, (strip_layout.paired >> kPort.tensor & 1) != 0, strip_layout.rows>(
            tensors, strip, column, lane_, values);
      }
    });
  }

  const EpilogueParams<E>& params_;
  int lane_;
  StagedStore<E, strip_layout> stores_;
  StagedLoad<E, strip_layout> loads_;
  VectorInputs<E, strip_layout> vectors_;
  SharedAddress sums_;
  int warp_;  // In its warpgroup.
};

}  // namespace hone::device
