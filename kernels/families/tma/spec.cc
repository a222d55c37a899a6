#include "kernels/families/tma/spec.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/knob_table.h"
#include "kernels/families/tma/rules.h"

namespace hone {

std::string TmaSpec(const Problem& problem, const layout::TmaBlock& block, absl::string_view type,
                    absl::string_view assignments) {
  const layout::StripLayout& strips = block.strips;
  const std::string inferred = absl::StrCat(
      Assignments(HONE_MEMBERS(block.left_mn_major, block.right_mn_major, block.is_pair,
                               block.splits_tail, block.pairing, block.left_bits, block.right_bits,
                               block.interleaved, block.max_groups, block.gathers,
                               block.parts_of_b)),
      "    auto& strips = block.strips;\n",
      Assignments(HONE_MEMBERS(strips.warps, strips.strips, strips.columns, strips.span_columns,
                               strips.swapped, strips.stores.tensors, strips.stores.tile_bytes,
                               strips.loads.tensors, strips.loads.tile_bytes, strips.paired,
                               strips.column_vectors, strips.column_reductions,
                               strips.scalar_reductions, strips.scatters)),
      Assignments(HONE_MEMBERS(strips.rows, strips.second_rows, strips.block_rows, strips.span_rows,
                               strips.aligned_sums, strips.row_sums, strips.is_crowded)));
  return absl::Substitute(R"(  using Left = $0;
  using Right = $1;
  static constexpr bool kStoresBits = $2;
  static constexpr auto kBlock = $3;
)",
                          SourceName(block.swap_ab ? problem.b.type : problem.a.type),
                          SourceName(block.swap_ab ? problem.a.type : problem.b.type),
                          StoresWholeSums(problem),
                          ConstantSource(type, "block", absl::StrCat(assignments, inferred)));
}

std::string TmaEpilogueSource(const Problem& problem) {
  if (!StoresWholeSums(problem)) return EpilogueSource(problem);
  epilogue::Graph graph = *problem.epilogue;
  graph.precision = epilogue::Precision::kSingle;
  graph.tensors[0].port.type = DType::kF32;
  Problem of_bits = problem;
  of_bits.epilogue = SharedGraph(std::move(graph));
  return EpilogueSource(of_bits);
}

}  // namespace hone
