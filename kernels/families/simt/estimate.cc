// What a config of `simt` should cost.
#include <algorithm>

#include "kernels/families/common/operand_plan.h"
#include "kernels/families/simt/family.h"

namespace hone::simt {
namespace {

// Round figures for a data-centre GPU.
constexpr double kCyclesPerUs = 1'700;
constexpr double kLaunchUs = 2;
constexpr double kLoadLatencyCycles = 700;
constexpr double kDramBytesPerSmCycle = 12;
constexpr double kL2BytesPerSmCycle = 28;
constexpr double kSchedulersPerSm = 4;
// The share of its busiest unit's peak that such a kernel reaches.
constexpr double kEfficiency = 0.75;

double FmasPerSmCycle(const Target& target, int sum_bytes) {
  const SmRates rates = target.rates();
  if (sum_bytes == 2) return rates.f16_fmas_per_cycle;
  return sum_bytes == 8 ? rates.f64_fmas_per_cycle : rates.f32_fmas_per_cycle;
}

// The cycles that one block keeps an SM busy for one stage.
double StageCycles(const Problem& problem, const Target& target, const BlockLayout& block) {
  const int depth = block.outer.depth;
  const double fmas = 1.0 * block.outer.lines * block.inner.lines * depth;
  double instructions = fmas;  // These two count for each thread, not each warp.
  double shared_cycles = 0;
  double copied_bytes = 0;
  for (const OperandLayout& operand : {block.outer, block.inner}) {
    const int runs = operand.thread_lines / operand.RunLines();
    const int stores = operand.lines * depth / operand.StoreElements();
    const double loads = 1.0 * runs * depth * block.Threads();
    instructions += loads + 2.0 * stores + 3.0 * operand.Copies();
    // Even when lanes share addresses, each receives at most 8 bytes a cycle.
    shared_cycles += loads * DivideUp(operand.RunLines() * operand.sum_bytes, 8) +
                     operand.lines * depth * operand.sum_bytes / 4.0;
    copied_bytes += operand.lines * depth * SizeBytes(problem.a.type);
  }
  return std::max({fmas / FmasPerSmCycle(target, block.outer.sum_bytes),
                   instructions / kWarpThreads / kSchedulersPerSm, shared_cycles / kWarpThreads,
                   copied_bytes / kL2BytesPerSmCycle}) /
         kEfficiency;
}

}  // namespace

double EstimateUs(const Problem& problem, const Target& target, const Settings& settings) {
  const BlockLayout block = settings.Block();
  const int64_t blocks_on_sm = DivideUp(Blocks(problem, settings), target.cores);
  const auto waves = static_cast<double>(DivideUp(blocks_on_sm, BlocksPerSm(target, settings)));
  const auto stages = static_cast<double>(DivideUp(problem.k(), block.outer.depth) *
                                          std::max(block.shared_parts, 1));
  const double stage_cycles = StageCycles(problem, target, block);
  const double store_cycles =
      block.outer.lines * block.inner.lines * SizeBytes(problem.d.type) / kL2BytesPerSmCycle;

  const double busy = static_cast<double>(blocks_on_sm) * (stages * stage_cycles + store_cycles);
  // A block has one stage in flight, and too few warps cannot keep all schedulers busy.
  const double alone =
      stage_cycles * std::max(1.0, kSchedulersPerSm * kWarpThreads / block.Threads());
  const double waiting = waves * (stages + 1) * (kLoadLatencyCycles + alone / 2);
  const double memory = TrafficBytes(problem) / kDramBytesPerSmCycle / target.cores;
  // The limits overlap well, but never perfectly.
  const double longest = std::max({busy, waiting, memory});
  const double joining = JoiningBytes(problem) / kDramBytesPerSmCycle / target.cores;
  return kLaunchUs + (joining + longest + 0.1 * (busy + waiting + memory - longest)) / kCyclesPerUs;
}

}  // namespace hone::simt
