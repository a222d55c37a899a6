// Packed, register-tiled, vectorised and threaded, for every CPU, type, stride and alignment.
#pragma once

#include <array>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/typed_family.h"
#include "kernels/families/cpu/layout.cuh"

namespace hone::cpu {

struct Settings : KnobSettings {
  std::array<int, 3> tile{};  // M, N and K, as the knob has them.
  int height = 0;             // Outer lines of the register tile.
  int vectors = 0;            // Its vectors of inner lines.
  int vector_bits = 0;
  int sum_bytes = 0;
  bool swapped = false;
  int block_columns = 1;  // The epilogue's ColumnSpan().

  int lanes() const { return vector_bits / 8 / sum_bytes; }
  int width() const { return vectors * lanes(); }
  // The tile, rounded up to whole register tiles and blocks of columns.
  BlockSizes Block() const;
};

// The tiles of finished sums that an epilogue reads.
inline int Parts(const Problem& problem) {
  return problem.is_plain() ? 0 : ColumnsPerOutput(problem);
}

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

}  // namespace hone::cpu

namespace hone {

const TypedFamily<cpu::Settings>& CpuFamily();

}  // namespace hone
