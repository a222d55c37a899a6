// Brings matrix inputs by TMA into a warp's own ring of buffers, a chunk at a time. The first
// chunks arrive while the tensor cores work. The others are not prefetched to the L2: that holds up
// the main loop's loads by more than it saves, whether TMA or the lanes do it, early or late.
#pragma once

#include "kernels/device/epilogue/staging_copy.cuh"
#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/ptx/tma.cuh"

namespace hone::device {

// Chunks are numbered through a tile, strip by strip. Every method is for all lanes.
template <typename E, layout::StripLayout strip_layout>
class StagedLoad {
 public:
  using Tile = WarpTile<strip_layout.strips>;

  // `maps` are those of the staged inputs.
  HONE_DEVICE StagedLoad(const TensorMap* maps, SharedAddress first_buffer, SharedAddress barriers,
                         int lane)
      : maps_(maps), first_buffer_(first_buffer), barriers_(barriers), lane_(lane) {
    if constexpr (kBuffers > 0) {
      if (lane < kBuffers) MbarrierInit(barriers + 8 * lane, 1);
      FenceMbarrierInit();
      SyncWarp();
    }
  }

  HONE_DEVICE void Start(const Tile& tile, U32 needs) const {
    if constexpr (kBuffers > 0) {
      if (!ElectOne()) return;
      HONE_UNROLL
      for (int chunk = 0; chunk < Min(+kChunks, +kBuffers); ++chunk) Issue(tile, needs, chunk);
    }
  }

  HONE_DEVICE void Await(int chunk) {
    if constexpr (kBuffers > 0) {
      MbarrierWait(Barrier(chunk), phases_ >> chunk % kBuffers & 1);
      phases_ ^= 1U << chunk % kBuffers;
    }
  }

  template <Port port, int count>
  HONE_DEVICE void Read(int chunk, float (&values)[count]) const {
    constexpr int kSlot = strip_layout.loads.SlotOf(port.tensor);
    StagingCopy<port, strip_layout>::Read(Buffer(chunk) + kSlot * kTileBytes, lane_, values);
  }

  // Without a proxy fence after a chunk's reads, the TMA load that refills its buffer could pass
  // them. A staged store of the chunk makes one too.
  HONE_DEVICE void FenceReads() const {
    if constexpr (kBuffers > 0) {
      FenceProxyAsync();
      SyncWarp();
    }
  }

  // Gives a chunk's buffer to the next that takes it. Also for the chunks of an idle strip.
  HONE_DEVICE void Release(const Tile& tile, U32 needs, int chunk) const {
    if constexpr (kBuffers > 0) {
      if (chunk + kBuffers >= kChunks) return;
      SyncWarp();
      if (ElectOne()) Issue(tile, needs, chunk + kBuffers);
    }
  }

  HONE_DEVICE void SetLane(int lane) { lane_ = lane; }

 private:
  static constexpr int kBuffers = strip_layout.loads.buffers;
  static constexpr int kTileBytes = strip_layout.loads.tile_bytes;
  static constexpr int kBufferBytes = strip_layout.loads.BufferBytes();
  static constexpr int kChunksInStrip = strip_layout.ChunksInStrip();
  static constexpr int kChunks = strip_layout.strips * kChunksInStrip;

  HONE_DEVICE SharedAddress Buffer(int chunk) const {
    return first_buffer_ + chunk % kBuffers * kBufferBytes;
  }
  HONE_DEVICE SharedAddress Barrier(int chunk) const { return barriers_ + 8 * (chunk % kBuffers); }

  template <typename Visit>
  HONE_DEVICE static void ForEachNeeded(U32 needs, Visit visit) {
    ForEach<E::kInputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kInputs[i];
      constexpr int kSlot = strip_layout.loads.SlotOf(kPort.tensor);
      if constexpr (strip_layout.loads.Has(kPort.tensor)) {
        if ((needs >> i & 1) != 0)
          visit.template operator()<StagingCopy<kPort, strip_layout>>(kSlot);
      }
    });
  }

  HONE_DEVICE void Issue(const Tile& tile, U32 needs, int chunk) const {
    const Strip& strip = tile.strips[chunk / kChunksInStrip];
    if (strip.rows <= 0) return;
    const int column = strip.column + chunk % kChunksInStrip * strip_layout.store_tile;
    const int z = E::kGrouped ? 0 : tile.batch;
    int bytes = 0;
    ForEachNeeded(needs, [&]<typename Copy>(int /*slot*/) { bytes += Copy::kBytes; });
    MbarrierArriveExpectBytes(Barrier(chunk), bytes);
    ForEachNeeded(needs, [&]<typename Copy>(int slot) {
      const int row = strip_layout.swapped ? Copy::InPeriod(strip.row) : strip.row;
      const int own_column = strip_layout.swapped ? column : Copy::InPeriod(column);
      const int x = Copy::X(row, own_column);
      const int y = Copy::Y(row, own_column);
      TmaLoad(Buffer(chunk) + slot * kTileBytes, maps_[slot], x, y, z, Barrier(chunk));
    });
  }

  const TensorMap* maps_;
  SharedAddress first_buffer_;
  SharedAddress barriers_;
  int lane_;
  U32 phases_ = 0;  // A bit for each buffer.
};

}  // namespace hone::device
