// TMA, wgmma and warp specialisation, on Hopper.
#pragma once

#include "kernels/families/common/typed_family.h"
#include "kernels/families/sm90/block.h"
#include "kernels/families/tma/plan.h"

namespace hone::sm90 {

enum class Persistence : uint8_t {
  kNone,  // A block for each tile.
  kFull,  // As many blocks as fit on the device, each taking many tiles.
  kEven,  // The fewest blocks that need no more waves than that.
};

struct Settings : TmaSettings {
  layout::Sm90Block block;
  Persistence persistence = Persistence::kEven;
  int split_tail = 1;
};

// How many clusters run at once. Correctness never depends on it.
int ResidentClusters(const Target& target, const layout::Sm90Block& block);

// Hoppers with over 100 GiB have it, and the others have HBM3 or older.
inline bool HasHbm3e(const Target& target) { return target.memory_gib > 100; }

// The cluster tiles that are split to fill the last wave. None if there is no room for two parts.
struct Tail {
  int64_t tiles = 0;
  int64_t parts = 0;
  int64_t part_steps = 0;
};

Tail TailOf(const Problem& problem, const Target& target, const Settings& settings);

// With more parts, a kernel of its own adds them sooner than the blocks that finish the tiles.
int MaxUnfoldedParts(const layout::Sm90Block& block);

// The most shared memory that each of `blocks_per_sm` blocks can have.
int SharedBytesLimit(const Target& target, int blocks_per_sm);

// What the columns of B in a tile, or in each half of one, must divide, so that none has columns of
// two parts. Zero if any number will do.
int64_t PartGrain(const Problem& problem);

// Whether a block can tell which B it needs before the previous kernel has ended.
bool KnowsItsWeightsEarly(const Problem& problem);

// The parts of its FamilyDefinition.
KnobTable Knobs(const Problem& problem, const Target& target, Settings& settings);
Settings Infer(const Problem& problem, const Target& target, Settings settings);
std::vector<Config> Seeds(const Problem& problem, const Target& target);
absl::Status CheckProblem(const Problem& problem, const Target& target);
absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings);
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings);
double Roughness(const Problem& problem);
PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings);
std::string Explain(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm90

namespace hone {

const TypedFamily<sm90::Settings>& Sm90Family();

}  // namespace hone
