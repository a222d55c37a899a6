#include "kernels/epilogue/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hone::epilogue {
namespace {

constexpr Spelling kSpellings[] = {
    {Op::kNegate, "-", kPrefix},
    {Op::kAbs, "abs", kAtom, "Abs"},
    {Op::kExp, "exp", kAtom, "Exp"},
    {Op::kLog, "log", kAtom, "Log"},
    {Op::kSqrt, "sqrt", kAtom, "Sqrt"},
    {Op::kRsqrt, "rsqrt", kAtom, "Rsqrt"},
    {Op::kTanh, "tanh", kAtom, "Tanh"},
    {Op::kSigmoid, "sigmoid", kAtom, "Sigmoid"},
    {Op::kErf, "erf", kAtom, "Erf"},
    {Op::kRelu, "relu", kAtom, "Relu"},
    {Op::kSilu, "silu", kAtom, "Silu"},
    {Op::kGelu, "gelu", kAtom, "Gelu"},
    {Op::kGeluTanh, "gelu_tanh", kAtom, "GeluTanh"},
    {Op::kDTanh, "dtanh", kAtom, "DTanh"},
    {Op::kDSigmoid, "dsigmoid", kAtom, "DSigmoid"},
    {Op::kDRelu, "drelu", kAtom, "DRelu"},
    {Op::kDSilu, "dsilu", kAtom, "DSilu"},
    {Op::kDGelu, "dgelu", kAtom, "DGelu"},
    {Op::kDGeluTanh, "dgelu_tanh", kAtom, "DGeluTanh"},
    {Op::kAdd, "+", kSum},
    {Op::kSubtract, "-", kSum},
    {Op::kMultiply, "*", kProduct},
    {Op::kDivide, "/", kProduct, "Divide"},
    {Op::kLess, "<", kComparison},
    {Op::kLessEqual, "<=", kComparison},
    {Op::kGreater, ">", kComparison},
    {Op::kGreaterEqual, ">=", kComparison},
    {Op::kEqual, "==", kComparison},
    {Op::kNotEqual, "!=", kComparison},
    {Op::kMinimum, "minimum", kAtom, "Min"},
    {Op::kMaximum, "maximum", kAtom, "Max"},
    {Op::kWhere, "where", kAtom},
    {Op::kClamp, "clamp", kAtom, "Clamp"},
};

// Insertions, deletions, changes and swaps of neighbours.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

std::span<const Spelling> Spellings() { return kSpellings; }

const Spelling& SpellingOf(Op op) { return *std::ranges::find(kSpellings, op, &Spelling::op); }

absl::string_view Name(Reducer reducer) {
  constexpr absl::string_view kNames[] = {"", "sum", "max", "min", "prod"};
  return kNames[static_cast<int>(reducer)];
}

absl::string_view Name(Pairing pairing, Part part) {
  if (part == Part::kWhole) return "";
  if (pairing == Pairing::kHalves) return part == Part::kFirst ? "lo" : "hi";
  return part == Part::kFirst ? "even" : "odd";
}

std::string Indices(const Port& port, bool is_output) {
  std::vector<std::string> indices;
  if (port.HasRows()) indices.emplace_back("m");
  if (port.HasColumns()) indices.emplace_back("n");
  if (port.shape == Shape::kBlocks) absl::StrAppend(&indices.back(), "/", port.block_columns);
  if (port.partner > 0) absl::StrAppend(&indices.back(), "^", port.partner);
  if (port.period > 0) absl::StrAppend(&indices.back(), "%", port.period);
  if (port.IsRowSum()) indices.push_back(absl::StrCat("k/", port.block_depth));
  if (port.column_major) std::ranges::reverse(indices);
  if (port.per_batch && !is_output && indices.size() < 2) indices.insert(indices.begin(), "b");
  return absl::StrCat("[", absl::StrJoin(indices, ","), "]");
}

std::string ReadText(absl::string_view name, Port port, int partner) {
  port.partner = partner;
  const std::string text = absl::StrCat(name, Indices(port, /*is_output=*/false));
  return port.IsRowSum() ? absl::StrCat("sum(", text, ")") : text;
}

std::string AccText(int partner) {
  return partner == 0 ? "acc" : absl::StrCat("acc[n^", partner, "]");
}

std::string ColumnText(int period) { return period == 0 ? "n" : absl::StrCat("n % ", period); }

std::string NumberText(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

absl::string_view Closest(absl::string_view word, std::span<const absl::string_view> candidates) {
  absl::string_view best;
  size_t least = word.size() / 3 + 1;
  for (const absl::string_view candidate : candidates) {
    const size_t distance =
        EditDistance(absl::AsciiStrToLower(word), absl::AsciiStrToLower(candidate));
    if (distance < least) {
      best = candidate;
      least = distance;
    }
  }
  return best;
}

}  // namespace hone::epilogue
