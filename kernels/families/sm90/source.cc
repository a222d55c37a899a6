#include "kernels/families/sm90/source.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/epilogue_plan.h"
#include "kernels/families/sm90/rules.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;

template <typename T>
std::string Field(absl::string_view name, const T& value) {
  return absl::Substitute("      .$0 = $1,\n", name, value);
}

std::string RingFields(const layout::StagingRing& ring) {
  return absl::Substitute("{.buffers = $0, .tensors = $1, .tile_bytes = $2}", ring.buffers,
                          ring.tensors, ring.tile_bytes);
}

std::string StripFields(const layout::StripLayout& strips) {
  return absl::StrCat(
      Field("warps", strips.warps), Field("strips", strips.strips),
      Field("columns", strips.columns), Field("chunk_columns", strips.chunk_columns),
      Field("span_columns", strips.span_columns), Field("swapped", strips.swapped),
      Field("stores", RingFields(strips.stores)), Field("loads", RingFields(strips.loads)),
      Field("paired", strips.paired), Field("column_vectors", strips.column_vectors),
      Field("column_reductions", strips.column_reductions),
      Field("scalar_reductions", strips.scalar_reductions), Field("atomic", strips.atomic));
}

std::string BlockFields(const Sm90Block& block) {
  return absl::StrCat(
      Field("tile_rows", block.tile_rows), Field("tile_columns", block.tile_columns),
      Field("tile_depth", block.tile_depth), Field("swapped", block.swapped),
      Field("left_mn_major", block.left_mn_major), Field("right_mn_major", block.right_mn_major),
      Field("swizzle_bytes", block.swizzle_bytes), Field("stages", block.stages),
      Field("consumers", block.consumers),
      Field("schedule", absl::Substitute("layout::Schedule{$0}", static_cast<int>(block.schedule))),
      Field("mma_depth", block.mma_depth), Field("cluster_rows", block.cluster_rows),
      Field("cluster_columns", block.cluster_columns), Field("split_k", block.split_k),
      Field("splits_tail", block.splits_tail), Field("blocks_per_sm", block.blocks_per_sm),
      Field("overlap", absl::Substitute("layout::Overlap{$0}", static_cast<int>(block.overlap))),
      Field("pairing", "Epilogue::kPairing"), Field("strips", "kStrips"),
      Field("left_bits", block.left_bits), Field("right_bits", block.right_bits),
      Field("interleaved", block.interleaved), Field("promote_depth", block.promote_depth),
      Field("scales", SourceOf(block.scales)), Field("most_groups", block.most_groups),
      Field("gathers", block.gathers));
}

// Storing an f32 as an f32 keeps its bits.
Problem WithBitsOfD(Problem problem) {
  epilogue::Graph graph = *problem.epilogue;
  graph.precision = epilogue::Precision::kSingle;
  graph.tensors[0].port.type = DType::kF32;
  problem.epilogue = SharedGraph(std::move(graph));
  return problem;
}

std::string OtherKernels(const Problem& problem, const Sm90Block& block) {
  std::string text = RepackSource(problem);
  if (block.splits_tail) {
    absl::SubstituteAndAppend(&text, R"(using Fold = sm90::FoldTail<$1, $3>;
HONE_KERNEL($0, Fold)
HONE_KERNEL($2, sm90::Kernel<Config>::FinishTail)
)",
                              kFoldTailKernelName, kFoldTailThreads, kFinishTailKernelName,
                              SourceName(AccumulatorType(problem.a.type)));
  }
  return text;
}

}  // namespace

std::string Source(const Problem& problem, const Target& target, const Sm90Block& block) {
  return absl::Substitute(
      R"(#include "$0"
$2
namespace hone::device {

struct Config {
  using Left = $1;
  using Right = $7;
  static constexpr bool kStoresBits = $8;
  using Epilogue = device::Epilogue;
  static constexpr layout::StripLayout kStrips = {
$6  };
  static constexpr layout::Sm90Block kBlock = {
$3  };
};

HONE_KERNEL($4, sm90::Kernel<Config>)
$5
}  // namespace hone::device
)",
      kKernelHeader, SourceName(block.swapped ? problem.b.type : problem.a.type),
      EpilogueSource(StoresWholeSums(problem) ? WithBitsOfD(problem) : problem, target),
      BlockFields(block), kKernelName, OtherKernels(problem, block), StripFields(block.strips),
      SourceName(block.swapped ? problem.a.type : problem.b.type), StoresWholeSums(problem));
}

}  // namespace hone::sm90
