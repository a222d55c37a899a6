// What simt cannot do. An error names the knob, the rule and the numbers.
#include <algorithm>
#include <numeric>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/simt/family.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::simt {
namespace {

constexpr int kMaxThreads = 512;
constexpr int kMaxRegisters = 255;
constexpr std::array kOperandNames = {"A", "B", "D"};

absl::Status CheckCopies(const Problem& problem, const Settings& settings) {
  const std::vector<Matrix> operands = Operands(problem);
  for (size_t i = 0; i < operands.size(); ++i) {
    const int align_bytes = AlignmentBytes(problem, i);
    if (settings.copy_bytes[i] <= align_bytes) continue;
    return InvalidArgument(kCopyKnobs[i], "=", settings.copy_bytes[i], " needs each ",
                           operands[i].column_major ? "column" : "row", " of ", kOperandNames[i],
                           " to be aligned to ", settings.copy_bytes[i],
                           " bytes; they are aligned to ", align_bytes);
  }
  if (settings.copy_bytes[2] > RunBytes(problem, settings)) {
    return InvalidArgument("copy_d=", settings.copy_bytes[2], " is more than the ",
                           RunBytes(problem, settings), " adjacent bytes of D that a thread holds");
  }
  return absl::OkStatus();
}

}  // namespace

bool CopiesFromMidRow(const Problem& problem) {
  return problem.epilogue->pairing == epilogue::Pairing::kHalves && !problem.b.column_major;
}

std::vector<Matrix> Operands(const Problem& problem) {
  if (problem.is_plain()) return {problem.a, problem.b, problem.d};
  return {problem.a, problem.b};
}

// The second half of a row of B must be aligned too.
int AlignmentBytes(const Problem& problem, size_t operand) {
  const int bytes = RowAlignmentBytes(problem, Operands(problem)[operand]);
  if (operand != 1 || !CopiesFromMidRow(problem)) return bytes;
  return static_cast<int>(std::gcd(bytes, problem.d.columns * SizeBytes(problem.b.type)));
}

int RunBytes(const Problem& problem, const Settings& settings) {
  return std::min(settings.Block().inner.RunLines() * SizeBytes(problem.d.type), kVectorBytes);
}

absl::Status CheckProblem(const Problem& problem, const Target& target) {
  return CheckRules(problem, target, Infer(problem, target, {}));
}

absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings) {
  const std::string tile =
      "tile=" + TupleValue({settings.a.lines, settings.b.lines, settings.a.depth});
  const std::string tiles = absl::StrCat("thread_tile=", settings.a.thread_lines, "x",
                                         settings.b.thread_lines, " in ", tile);
  if (settings.a.Threads() == 0 || settings.b.Threads() == 0) {
    return InvalidArgument(tiles, " is larger than the tile");
  }
  if (settings.b.lines < ColumnSpan(problem)) {
    return InvalidArgument(tile, " is narrower than the epilogue's blocks or partners, which span ",
                           ColumnSpan(problem), " columns");
  }
  if (settings.sum_type == DType::kF16 && settings.Block().inner.thread_lines < 2) {
    return InvalidArgument("sums=f16 come in pairs of neighbours in D, and ", tiles, " has none");
  }
  const int threads = settings.Block().Threads();
  if (threads < kWarpThreads || threads > kMaxThreads) {
    return InvalidArgument(tiles, " makes ", WithCommas(threads), " threads; a block has ",
                           kWarpThreads, " to ", kMaxThreads);
  }
  if (const int bytes = settings.Block().SharedBytes(); bytes > target.shared_bytes_per_block) {
    return InvalidArgument("two stages of ", tile, problem.is_plain() ? "" : " and its sums",
                           " need ", WithCommas(bytes), " bytes of shared memory; the device has ",
                           WithCommas(target.shared_bytes_per_block));
  }
  if (const int most = std::min(kMaxRegisters, kRegistersPerSm / threads);
      Registers(settings) > most) {
    return InvalidArgument(tiles, " needs about ", Registers(settings), " registers; each of ",
                           threads, " threads can have ", most);
  }
  if (Blocks(problem, settings) > kMaxBlocks) {
    return InvalidArgument(tile, " makes ", WithCommas(Blocks(problem, settings)),
                           " blocks; a grid holds ", WithCommas(kMaxBlocks));
  }
  return CheckCopies(problem, settings);
}

int Registers(const Settings& settings) {
  constexpr int kForAddresses = 24;
  const auto in_flight = [&](const OperandLayout& layout, int copy_bytes) {
    return DivideUp(layout.Copies(), settings.Block().Threads()) * DivideUp(copy_bytes, 4);
  };
  const int m = settings.a.thread_lines;
  const int n = settings.b.thread_lines;
  // The lines of the next k are read while those of this one are multiplied.
  return (m * n + 2 * (m + n)) * settings.a.sum_bytes / 4 +
         in_flight(settings.a, settings.copy_bytes[0]) +
         in_flight(settings.b, settings.copy_bytes[1]) + kForAddresses;
}

int BlocksPerSm(const Target& target, const Settings& settings) {
  // The least that any of the GPUs has.
  constexpr int kThreadsPerSm = 1536;
  constexpr int kBlocksPerSm = 16;
  const BlockLayout block = settings.Block();
  return std::min({kRegistersPerSm / (RoundUp(Registers(settings), 8) * block.Threads()),
                   target.shared_bytes_per_block / block.SharedBytes(),
                   kThreadsPerSm / block.Threads(), kBlocksPerSm});
}

int64_t Blocks(const Problem& problem, const Settings& settings) {
  return TilesOfRows(problem, settings.a.lines) * DivideUp(problem.d.columns, settings.b.lines);
}

}  // namespace hone::simt
