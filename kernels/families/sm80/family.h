// cp.async, ldmatrix and mma.sync, for the A100 and every later GPU.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/families/common/tile_order.h"
#include "kernels/families/common/typed_family.h"
#include "kernels/families/sm80/block.h"

namespace hone::sm80 {

inline constexpr int kRegistersPerSm = 65'536;
inline constexpr int kMinWarpSide = 16;
inline constexpr int kReservedBytesPerBlock = 1024;

struct Settings : KnobSettings {
  std::array<int, 3> tile{};  // Both along M, N and K, as the knobs have them.
  std::array<int, 3> warps{};
  layout::Sm80Block block;
  TileOrder order;
};

// Of one copy.
int ValuesInChunk(DType type);

// Roughly what a thread needs in order not to spill.
int Registers(const layout::Sm80Block& block);

// As registers, shared memory and threads allow.
int BlocksPerSm(const Target& target, const layout::Sm80Block& block);

int64_t Blocks(const Problem& problem, const Settings& settings);

// The parts of its FamilyDefinition.
KnobTable Knobs(const Problem& problem, const Target& target, Settings& settings);
Settings Infer(const Problem& problem, const Target& target, Settings settings);
std::vector<Config> Seeds(const Problem& problem, const Target& target);
absl::Status CheckProblem(const Problem& problem, const Target& target);
absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings);
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings);
PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings);
std::string Explain(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm80

namespace hone {

const TypedFamily<sm80::Settings>& Sm80Family();

}  // namespace hone
