// What follows from simt's knobs, for a person.
#include <algorithm>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/substitute.h"
#include "kernels/families/simt/family.h"
#include "support/text.h"

namespace hone::simt {
namespace {

// The most passes that shared memory needs for a warp's access, as a multiple of the fewest
// possible: 1 means no bank conflict.
struct BankConflicts {
  int stores = 1;
  int loads = 1;
};

// For `threads` threads that each access `bytes` at an offset. A pass serves as many lanes as fit
// a bank row.
int WorstConflict(int threads, int bytes, absl::FunctionRef<unsigned(int)> offset_of) {
  const int lanes = kBankRowBytes / bytes;
  size_t worst = 1;
  for (int first = 0; first < threads; first += lanes) {
    std::vector<std::set<unsigned>> offsets_in_bank(lanes);
    for (int thread = first; thread < std::min(first + lanes, threads); ++thread) {
      const unsigned offset = offset_of(thread);
      std::set<unsigned>& offsets = offsets_in_bank[offset / bytes % lanes];
      offsets.insert(offset);
      worst = std::max(worst, offsets.size());
    }
  }
  return static_cast<int>(worst);
}

BankConflicts CountBankConflicts(const BlockLayout& block) {
  BankConflicts worst;
  for (const bool is_outer : {true, false}) {
    const OperandLayout& operand = is_outer ? block.outer : block.inner;
    const auto stored_at = [&](int copy) { return operand.Offset(operand.CopyAt(copy)); };
    const auto loaded_at = [&](int thread) {
      const int position = is_outer ? block.OuterThread(thread) : block.InnerThread(thread);
      return operand.Offset({operand.LineOf(position, 0), 0});
    };
    const int store_bytes = operand.StoreElements() * operand.sum_bytes;
    const int load_bytes = operand.RunLines() * operand.sum_bytes;
    worst.stores = std::max(worst.stores, WorstConflict(operand.Copies(), store_bytes, stored_at));
    worst.loads = std::max(worst.loads, WorstConflict(block.Threads(), load_bytes, loaded_at));
  }
  return worst;
}

std::string Describe(const OperandLayout& layout, int copy_bytes) {
  std::string text = absl::StrCat(layout.Copies(), " copies of ", copy_bytes, " bytes a stage, ",
                                  layout.k_contiguous ? "transposed into " : "into ", layout.depth,
                                  " rows of ", layout.PitchBytes(), " bytes");
  if (layout.SkewBytes() > 0) {
    absl::StrAppend(&text, ", skewed by ", layout.SkewBytes(), " bytes a copy along K");
  }
  if (layout.IsSwizzled()) text += ", swizzled in pairs of 16 bytes";
  return text;
}

std::string DescribeConflict(int ways) { return ways == 1 ? "none" : absl::StrCat(ways, "-way"); }

}  // namespace

std::string Explain(const Problem& problem, const Target& target, const Settings& settings) {
  const BlockLayout block = settings.Block();
  const BankConflicts conflicts = CountBankConflicts(block);
  return absl::StrCat(
      absl::Substitute("grid: $0 blocks of $1 threads, up to $2 on an SM; $3\n",
                       WithCommas(Blocks(problem, settings)), block.Threads(),
                       BlocksPerSm(target, settings), Describe(settings.order)),
      absl::Substitute("thread: $0x$1 sums in $2, in runs of $3x$4; about $5 registers\n",
                       settings.a.thread_lines, settings.b.thread_lines, Name(settings.sum_type),
                       settings.a.RunLines(), settings.b.RunLines(), Registers(settings)),
      absl::Substitute(
          "A: $0\nB: $1\nD: $2\n", Describe(settings.a, settings.copy_bytes[kOperandA]),
          Describe(settings.b, settings.copy_bytes[kOperandB]),
          problem.is_plain()
              ? absl::StrCat("stores of ", settings.copy_bytes[kOperandD],
                             " bytes, straight from registers")
              : absl::StrCat("the sums reach the epilogue through ",
                             WithCommas(block.EpilogueBytes()), " bytes of shared memory")),
      problem.has_parts() ? "parts: first copied into one B in scratch\n" : "",
      absl::Substitute("shared memory: 2 stages of $0 bytes; the device has $1\n",
                       WithCommas(block.StageBytes()), WithCommas(target.shared_bytes_per_block)),
      absl::Substitute("bank conflicts: $0 in stores, $1 in loads\n",
                       DescribeConflict(conflicts.stores), DescribeConflict(conflicts.loads)));
}

}  // namespace hone::simt
