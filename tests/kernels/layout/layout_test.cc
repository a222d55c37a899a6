#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "kernels/families/sm90/block.h"
#include "kernels/layout/bank_conflicts.h"

namespace hone::layout {
namespace {

// The expected values were found on an H100, for a tile of 128 by 64 of K.
struct Measured {
  bool mn_major;
  int swizzle_bytes;
  int box_inner;
  int leading;  // Zero where the hardware ignores it.
  int stride;
  int next_k16;
  int next_64_rows;
};

TEST(OperandTile, MatchesTheHardwareForEveryAtom) {
  const std::vector<Measured> table = {
      {false, 128, 64, 0, 1024, 32, 8192},     {false, 64, 32, 0, 512, 32, 4096},
      {false, 32, 16, 0, 256, 4096, 2048},     {false, 0, 8, 2048, 128, 4096, 1024},
      {true, 128, 64, 8192, 1024, 2048, 8192}, {true, 64, 32, 4096, 512, 1024, 8192},
      {true, 32, 16, 2048, 256, 512, 8192},    {true, 0, 8, 128, 1024, 256, 8192},
  };
  for (const Measured& row : table) {
    SCOPED_TRACE(testing::Message() << row.mn_major << " " << row.swizzle_bytes);
    const OperandTile tile{128, 64, row.mn_major, row.swizzle_bytes};
    EXPECT_EQ(tile.BoxInner(), row.box_inner);
    EXPECT_TRUE(row.leading == 0 || LeadingByteOffset(tile) == row.leading);
    EXPECT_EQ(StrideByteOffset(tile), row.stride);
    EXPECT_EQ(tile.Offset(0, 16), row.next_k16);
    EXPECT_EQ(tile.Offset(64, 0), row.next_64_rows);
    EXPECT_EQ(tile.Bytes(), 128 * 64 * 2);
  }
}

TEST(OperandTile, LoadsWholeBoxesForANarrowMnMajorTile) {
  EXPECT_EQ((OperandTile{104, 64, true, 128}.Bytes()), 128 * 64 * 2);
}

TEST(WgmmaDescriptor, PacksItsFieldsAndDropsTheBlocksRank) {
  EXPECT_EQ(WgmmaDescriptor({128, 64, true, 128}, 0x01000400), 0x4000'0040'0200'0040U);
  EXPECT_EQ(WgmmaDescriptor({128, 64, false, 64}, 0) >> 62, 2U);
  EXPECT_EQ(WgmmaDescriptor({128, 64, false, 32}, 0) >> 62, 3U);
  EXPECT_EQ(WgmmaDescriptor({128, 64, false, 0}, 0) >> 62, 0U);
}

TEST(Swizzle, XorsTheChunkWithTheRow) {
  EXPECT_EQ(Swizzle(0x380, 128), 0x3F0U);
  EXPECT_EQ(Swizzle(0x380, 64), 0x3B0U);
  EXPECT_EQ(Swizzle(0x380, 32), 0x390U);
  EXPECT_EQ(Swizzle(0x380, 0), 0x380U);
}

TEST(StagingTile, GivesEachAccumulatorItsOwnPlaceWithoutBankConflicts) {
  for (const bool transposed : {false, true}) {
    for (const int columns : {8, 16, 32, 64}) {
      const StagingTile tile{columns, 2, transposed};
      std::set<unsigned> offsets;
      for (int i = 0; i < kWarpThreads * columns / 2; ++i) {
        const int lane = i % kWarpThreads;
        const int index = i / kWarpThreads;
        offsets.insert(tile.Offset(AccumulatorRow(lane, index), AccumulatorColumn(lane, index)));
      }
      EXPECT_EQ(offsets.size(), kStripRows * columns);
      EXPECT_EQ(*offsets.rbegin(), tile.Bytes() - 2);
      EXPECT_EQ(ConflictWays(tile), 1);
    }
  }
}

TEST(BankConflicts, CountsChunksThatShareBanks) {
  EXPECT_EQ(ConflictWays([](int row) { return row * 128; }), 8);
  EXPECT_EQ(ConflictWays([](int row) { return row * 32; }), 2);
  EXPECT_EQ(ConflictWays(OperandTile{64, 64, false, 128}), 1);
}

TEST(Sm90Block, SplitsTheRegisterFileBetweenProducerAndConsumers) {
  const auto registers = [](int rows, int columns, int consumers) {
    Sm90Block block;
    block.tile_rows = rows;
    block.tile_columns = columns;
    block.consumers = consumers;
    return std::pair(block.ProducerRegisters(), block.ConsumerRegisters());
  };
  EXPECT_EQ(registers(128, 256, 2), std::pair(40, 232));
  EXPECT_EQ(registers(256, 208, 2), std::pair(24, 240));
  EXPECT_EQ(registers(192, 192, 3), std::pair(32, 160));
}

}  // namespace
}  // namespace hone::layout
