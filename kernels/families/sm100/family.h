// Blackwell's kernel: TMA, tcgen05 and tensor memory.
#pragma once

#include <array>

#include "kernels/families/common/typed_family.h"
#include "kernels/families/sm100/block.h"
#include "kernels/families/tma/plan.h"

namespace hone::sm100 {

// In the order of layout::AccessShape.
inline constexpr std::array kShapeNames = {"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"};

struct Settings : TmaSettings {
  layout::Sm100Block block;
};

// How many blocks or pairs run at once. Correctness never depends on it.
inline int ResidentTiles(const Target& target, const layout::Sm100Block& block) {
  return Max(target.cores / block.cluster_rows, 1);
}

// Whether a step of its own first puts A's scales in bands of the groups' tiles.
inline bool Retiles(const layout::Sm100Block& block) {
  return block.max_groups > 0 && block.ScaleTiles() > 0;
}

// The parts of its FamilyDefinition.
KnobTable Knobs(const Problem& problem, const Target& target, Settings& settings);
Settings Infer(const Problem& problem, const Target& target, Settings settings);
std::vector<Config> Seeds(const Problem& problem, const Target& target);
absl::Status CheckProblem(const Problem& problem, const Target& target);
absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings);
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings);
PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings);
std::string Explain(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm100

namespace hone {

const TypedFamily<sm100::Settings>& Sm100Family();

}  // namespace hone
