#include "kernels/families/sm90/source.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/sm90/rules.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;

template <typename T>
std::string Field(absl::string_view name, const T& value) {
  return absl::Substitute("      .$0 = $1,\n", name, value);
}

std::string BlockFields(const Sm90Block& block) {
  const layout::StagingTile& staging = block.staging;
  return absl::StrCat(
      Field("tile_rows", block.tile_rows), Field("tile_columns", block.tile_columns),
      Field("tile_depth", block.tile_depth), Field("swapped", block.swapped),
      Field("left_mn_major", block.left_mn_major), Field("right_mn_major", block.right_mn_major),
      Field("swizzle_bytes", block.swizzle_bytes), Field("stages", block.stages),
      Field("consumers", block.consumers),
      Field("schedule", absl::Substitute("layout::Schedule{$0}", static_cast<int>(block.schedule))),
      Field("mma_depth", block.mma_depth), Field("cluster_rows", block.cluster_rows),
      Field("cluster_columns", block.cluster_columns), Field("split_k", block.split_k),
      Field("blocks_per_sm", block.blocks_per_sm),
      Field("staging", absl::Substitute("{$0, $1, $2}", staging.columns, staging.element_bytes,
                                        staging.transposed)),
      Field("store_buffers", block.store_buffers));
}

std::string StoreType(const Problem& problem, const Sm90Block& block) {
  const absl::string_view type = SourceName(problem.d.type);
  if (block.store_buffers == 0) {
    return absl::Substitute("DirectStore<$0, $1, $2>", type, block.staging.transposed,
                            StoresPairs(problem, block));
  }
  return absl::Substitute("StagedStore<$0, $1, $2, $3>", type, block.staging.columns,
                          block.staging.transposed, block.store_buffers);
}

}  // namespace

std::string Source(const Problem& problem, const Sm90Block& block) {
  const bool repacks = NeedsRepacking(problem, problem.a) || NeedsRepacking(problem, problem.b);
  const std::string repack =
      repacks ? absl::Substitute("HONE_KERNEL($0, Repack<Config::Input>)\n", kRepackKernelName)
              : "";
  return absl::Substitute(R"(#include "$0"

namespace hone::device {

struct Config {
  using Input = $1;
  using Store = $2;
  static constexpr layout::Sm90Block kBlock = {
$3  };
};

HONE_KERNEL($4, sm90::Kernel<Config>)
$5
}  // namespace hone::device
)",
                          kKernelHeader, SourceName(problem.a.type), StoreType(problem, block),
                          BlockFields(block), kKernelName, repack);
}

}  // namespace hone::sm90
