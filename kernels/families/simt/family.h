// Plain FMA, for every GPU, type, stride and alignment.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/families/common/tile_order.h"
#include "kernels/families/common/typed_family.h"
#include "kernels/families/simt/layout.cuh"

namespace hone::simt {

inline constexpr int kRegistersPerSm = 65'536;
inline constexpr std::array kCopyKnobs = {"copy_a", "copy_b", "copy_d"};

enum class Sums : uint8_t { kF32, kF16 };

struct Settings : KnobSettings {
  OperandLayout a{};
  OperandLayout b{};
  bool swapped = false;
  int shared_parts = 0;
  Sums sums = Sums::kF32;  // Where there is a choice.
  DType sum_type = DType::kF32;
  int real_bytes = 4;
  std::array<int, 3> copy_bytes{};  // Of A, B and D. D has none with an epilogue.
  TileOrder order;

  BlockLayout Block() const {
    return swapped ? BlockLayout{b, a, shared_parts, real_bytes}
                   : BlockLayout{a, b, shared_parts, real_bytes};
  }
};

// Whether the second half of B starts inside its rows.
bool CopiesFromMidRow(const Problem& problem);

// Of A, B and D, those that have a knob for the width of their copies.
std::vector<Matrix> Operands(const Problem& problem);

// Of the rows of one of those.
int AlignmentBytes(const Problem& problem, size_t operand);

// The bytes of D that a thread holds side by side.
int RunBytes(const Problem& problem, const Settings& settings);

// Roughly what a thread needs in order not to spill.
int Registers(const Settings& settings);

// As registers, shared memory and threads allow.
int BlocksPerSm(const Target& target, const Settings& settings);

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

}  // namespace hone::simt

namespace hone {

const TypedFamily<simt::Settings>& SimtFamily();

}  // namespace hone
