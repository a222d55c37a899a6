// The knobs of `cpu`, what follows from them, their rules and their cost.
#pragma once

#include <array>
#include <vector>

#include "kernels/families/cpu/layout.cuh"
#include "kernels/families/family.h"

namespace hone::cpu {

// A config as numbers.
struct Settings {
  std::array<int, 3> tile{};  // M, N and K, as the knob has them.
  int height = 0;             // Outer lines of the register tile.
  int vectors = 0;            // Its vectors of inner lines.
  int vector_bits = 0;
  int sum_bytes = 0;
  bool swapped = false;
  int block_columns = 1;  // The epilogue's widest.

  int lanes() const { return vector_bits / 8 / sum_bytes; }
  int width() const { return vectors * lanes(); }
  // The tile, rounded up to whole register tiles and blocks of columns.
  BlockSizes Block() const;
};

std::vector<Knob> Knobs(const Target& target);
std::vector<Config> Seeds(const Problem& problem, const Target& target);

// Infers the knobs that the config leaves out.
Settings ReadSettings(const Problem& problem, const Target& target, const Config& config);
Config ToConfig(const Settings& settings);

absl::Status CheckRules(const Target& target, const Settings& settings);

int64_t Blocks(const Problem& problem, const Settings& settings);
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::cpu
