// The pass that takes cuBLASLt's product through an epilogue.
#pragma once

#include "kernels/device/epilogue/tile_pass.cuh"
#include "kernels/device/tile_scheduler.cuh"

namespace hone::device {

// The product is packed, with the pass's columns contiguous. `aligned`: so is every 16 bytes of it.
template <typename E, layout::PassTile tile, bool aligned, typename Sum>
struct EpiloguePass {
  using Pass = TilePass<E, tile>;
  using Real = typename E::Real;
  static constexpr int kThreads = tile.threads;
  static constexpr int kBlocksPerSm = 1;

  struct Params {
    const Sum* product;
    EpilogueParams<E> epilogue;
    TileGrid grid;
  };

  HONE_DEVICE static void Run(const Params& params) {
    constexpr int kWidth = tile.width;
    constexpr int kParts = E::kPairing == Pairing::kNone ? 1 : 2;
    const Tile at = params.grid.At(BlockIndex());
    const int tile_row = tile.swapped ? at.n : at.m;
    const int tile_column = tile.swapped ? at.m : at.n;
    const I64 columns = params.epilogue.columns;
    const I64 first_row = I64{at.batch} * params.epilogue.rows + tile_row * tile.rows;
    Pass(params.epilogue, RowTileOf(params.epilogue, at.batch, tile_row, tile.rows), tile_column)
        .Run(SharedBase(), [&](int row, int column, int inside, typename Pass::Products& products) {
          const Sum* const line = params.product + (first_row + row) * kParts * columns;
          HONE_UNROLL
          for (int part = 0; part < kParts; ++part) {
            const auto load = [&]<int count>(int first) {
              const I64 source =
                  epilogue::SourceColumn<I64>(E::kPairing, PartOf(E::kPairing, part),
                                              tile_column * tile.columns + column + first, columns);
              const auto run =
                  LoadGlobal(reinterpret_cast<const Vector<Sum, count>*>(line + source));
              HONE_UNROLL
              for (int v = 0; v < count; ++v)
                products[part][first + v] = static_cast<Real>(run.values[v]);
            };
            MoveRun<kWidth, aligned ? 16 / sizeof(Sum) : 1>(inside, load);
          }
        });
  }
};

}  // namespace hone::device
