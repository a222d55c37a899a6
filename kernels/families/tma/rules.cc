#include "kernels/families/tma/rules.h"

#include <algorithm>

#include "kernels/families/tma/plan.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// Four scattered rows start at a multiple of 128 bytes.
int MinRowBytes(bool scatters) { return scatters ? 32 : layout::kChunkBytes; }

absl::Status CheckAtomics(const Problem& problem, const layout::StripLayout& strips) {
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    const epilogue::Port& port = tensor.port;
    if (!strips.IsAtomic() || !tensor.is_reduction() || port.shape == epilogue::Shape::kBlocks)
      continue;
    if (port.type != DType::kF32 || port.reducer == epilogue::Reducer::kProd) {
      return InvalidArgument("reduce=atomic takes sums, maxima and minima into f32, which ",
                             tensor.name, " is not");
    }
    if (port.reducer == epilogue::Reducer::kSum && problem.numerics != Numerics::kFast) {
      return InvalidArgument("reduce=atomic sums ", tensor.name,
                             " in no fixed order, which needs --numerics fast");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckStaging(const Problem& problem, const layout::StripLayout& strips) {
  if (strips.stores.buffers == 0) {
    if (strips.loads.buffers == 0) return absl::OkStatus();
    return InvalidArgument("load_buffers=", strips.loads.buffers,
                           " needs store=staged, whose chunks it shares");
  }
  HONE_RETURN_IF_ERROR(WithContext(CheckTmaStores(problem, strips), "store=staged"));
  if (strips.columns % strips.store_tile == 0) return absl::OkStatus();
  return InvalidArgument("store_tile=", strips.store_tile, " does not divide the ", strips.columns,
                         " columns of the tile");
}

absl::Status CheckLimits(const Problem& problem) {
  constexpr int kMaxGroupsInTable = 1024;
  if (problem.groups > kMaxGroupsInTable)
    return InvalidArgument("it has room for ", kMaxGroupsInTable, " groups");
  if (std::max({problem.m(), problem.n(), problem.k()}) > kMaxExtent)
    return InvalidArgument("M, N and K can be at most ", WithCommas(kMaxExtent));
  for (const OperandSpec& operand : OperandsOf(problem)) {
    if (operand.matrix.batch_stride() * SizeBytes(operand.matrix.type) > kMaxTmaStrideBytes)
      return InvalidArgument("TMA needs each batch of an operand to take under 1 TiB");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckTmaProblem(const Problem& problem) {
  if (problem.epilogue->real() == DType::kF64 && !StoresWholeSums(problem)) {
    return InvalidArgument(
        "its epilogue computes in f32, which would round integer sums on their way to s32");
  }
  if (ColumnsPerOutput(problem) * ColumnSpan(problem) > 256) {
    return InvalidArgument("a block of paired columns is wider than the 256 of a tile");
  }
  return CheckLimits(problem);
}

bool StoresWholeSums(const Problem& problem) {
  return problem.sums_integers() && problem.epilogue->is_plain() && problem.d.type == DType::kS32;
}

bool FitsABox(const layout::StagingTile& tile, bool scatters) {
  return tile.RowBytes() >= MinRowBytes(scatters) && tile.RowBytes() <= kWidestSwizzleBytes;
}

absl::Status CheckTmaStores(const Problem& problem, const layout::StripLayout& strips) {
  const Matrix& d = problem.d;
  const absl::string_view line = d.column_major ? "column" : "row";
  if (problem.scatters && !strips.scatters)
    return InvalidArgument("this GPU's TMA cannot scatter rows");
  if (const int bytes = RowAlignmentBytes(problem, d); bytes < kTmaAlignmentBytes) {
    return InvalidArgument("TMA needs each ", line, " of D at a multiple of ", kTmaAlignmentBytes,
                           " bytes; its alignment and leading dimension give ", bytes);
  }
  if (const int64_t bytes = d.inner() * SizeBytes(d.type); bytes % kTmaAlignmentBytes != 0) {
    return InvalidArgument("TMA writes ", kTmaAlignmentBytes,
                           " bytes at a time, so it would overrun a ", line, " of D, which has ",
                           WithCommas(bytes));
  }
  if (const layout::StagingTile tile = strips.TileOf(problem.epilogue->tensors[0].port);
      !FitsABox(tile, problem.scatters)) {
    return InvalidArgument("store_tile=", strips.store_tile, " makes rows of ", tile.RowBytes(),
                           " bytes; a swizzled box takes ", MinRowBytes(problem.scatters), " to ",
                           kWidestSwizzleBytes);
  }
  return absl::OkStatus();
}

absl::Status CheckPairsAndBlocks(const Problem& problem, const layout::TmaBlock& block) {
  if (block.swap_ab && JoinsColumns(problem)) {
    return InvalidArgument("an epilogue with pairs or blocks of columns needs swap_ab=0");
  }
  const int multiple =
      ColumnsPerOutput(problem) * std::max(ColumnSpan(problem), layout::kGroupColumns);
  if (block.tile_columns % multiple != 0) {
    return InvalidArgument("the epilogue takes columns ", multiple, " at a time; the tile has ",
                           block.tile_columns);
  }
  const layout::OperandTile half = block.Piece(false);
  if (block.Pieces(false) > 1 && half.mn_major && half.extent % half.BoxInner() != 0) {
    return InvalidArgument("smem_swizzle=", half.swizzle_bytes, " spans ", half.BoxInner(),
                           " elements of N; each half of the tile has ", half.extent);
  }
  return absl::OkStatus();
}

absl::Status CheckStrips(const Problem& problem, const layout::StripLayout& strips) {
  HONE_RETURN_IF_ERROR(CheckStaging(problem, strips));
  return CheckAtomics(problem, strips);
}

absl::Status CheckBlockCount(const Problem& problem, const layout::TmaBlock& block) {
  if (ClusterTiles(problem, block) <= kMaxBlocks / block.ClusterBlocks()) return absl::OkStatus();
  return InvalidArgument("so small a tile makes more than ", WithCommas(kMaxBlocks), " blocks");
}

absl::Status CheckSharedMemory(int stages, int stage_bytes, int all_bytes, int limit_bytes,
                               absl::string_view besides) {
  if (all_bytes <= limit_bytes) return absl::OkStatus();
  const int stages_bytes = stages * stage_bytes;
  const std::string others = stages_bytes > limit_bytes
                                 ? ""
                                 : absl::StrCat(", and the epilogue and barriers ",
                                                WithCommas(all_bytes - stages_bytes), " more");
  return InvalidArgument(stages, " stages need ", WithCommas(stages_bytes),
                         " bytes of shared memory", others, "; the device has ",
                         WithCommas(limit_bytes), besides);
}

}  // namespace hone
