// The plan of a kernel that takes a device::TmaParams.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/tma/knobs.h"
#include "kernels/families/tma/tensor_maps.h"

namespace hone {

int64_t ClusterTiles(const Problem& problem, const layout::TmaBlock& block);

// The stages that a block consumes for each tile.
int64_t StepsOfK(const Problem& problem, const layout::TmaBlock& block);

// The same two for the sizes of each call.
plan::Value ClusterTilesOfCall(const Problem& problem, const layout::TmaBlock& block);
plan::Value StepsOfCall(const layout::TmaBlock& block);

// Adds the conditions on a call, and any steps that align A or B. Returns the maps of the left and
// right operands, and then those of B's later parts.
std::vector<MapRecipe> PlanOperands(PlanDraft& draft, const Problem& problem, const Target& target,
                                    const TmaSettings& settings, const layout::TmaBlock& block);

// A device::Tail.
struct TailValues {
  plan::Value sums;
  plan::Value first;
  plan::Value tiles;
  plan::Value parts;
  plan::Value steps;
  plan::Value unfolded_parts;
};

class TmaPlan {
 public:
  // The kernel's step must come next. `maps` are its inputs', and `sharers` warpgroups divide the
  // rows of its tile. The other arguments must outlive this.
  TmaPlan(PlanDraft& draft, const Problem& problem, const TmaSettings& settings,
          const layout::TmaBlock& block, std::vector<MapRecipe> maps, int sharers);

  // Adds the step of `Kernel<Spec>` in the family's namespace.
  void AddMainKernel(absl::string_view family, const plan::Value& clusters, int threads,
                     int shared_bytes, const std::optional<TailValues>& tail = {}) const;

  // Adds another step that takes the same arguments.
  void AddKernel(const KernelLaunch& launch, const std::optional<TailValues>& tail) const;

  void AddFinishingSteps() const { epilogue_.AddFinishingSteps(); }

 private:
  void AddStagedTensors(const layout::StagingRing& ring);

  PlanDraft& draft_;
  const Problem& problem_;
  const TmaSettings& settings_;
  const layout::TmaBlock& block_;
  std::vector<MapRecipe> maps_;
  const EpiloguePlan epilogue_;
};

}  // namespace hone
