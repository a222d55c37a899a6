#include "tests/rig/moe_checks.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "kernels/problem/moe.h"
#include "tests/problems.h"
#include "tests/rig/hand_call.h"

namespace hone::test {
namespace {

constexpr int kExperts = 5;
constexpr int kTopk = 3;
constexpr int kTokens = 21;
constexpr int kWidth = 16;

using Ids = std::function<double(int64_t token, int64_t slot)>;

// Expert e's matrices are the identity times e + 1, and the identity.
std::vector<uint8_t> Identities(bool scaled) {
  std::vector<uint8_t> bytes(size_t{kExperts} * kWidth * kWidth * 2);
  for (size_t expert = 0; expert < kExperts; ++expert) {
    for (size_t i = 0; i < kWidth; ++i) {
      StoreElement(DType::kF16, scaled ? static_cast<double>(expert + 1) : 1,
                   &bytes[((expert * kWidth + i) * kWidth + i) * 2]);
    }
  }
  return bytes;
}

void ExpectRoutingIsRight(Rig& rig, const Case& each, const Ids& ids) {
  const auto has_expert = [&](int64_t token, int64_t slot) {
    return ids(token, slot) >= 0 && ids(token, slot) < kExperts;
  };
  const auto x = [](int64_t token, int64_t column) { return static_cast<double>(token - column); };
  const auto weight = [&](int64_t token, int64_t slot) {
    return has_expert(token, slot) ? std::exp2(slot - 1) : kNotANumber;
  };
  std::vector<double> expected;
  for (int token = 0; token < kTokens; ++token) {
    double factor = 0;
    for (int slot = 0; slot < kTopk; ++slot)
      factor += has_expert(token, slot) ? weight(token, slot) * (ids(token, slot) + 1) : 0;
    for (int column = 0; column < kWidth; ++column)
      expected.push_back(factor * std::max(x(token, column), 0.0));
  }
  const HandCall call = {.inputs = {{"A", x}, {kTopkIds, ids}, {kTopkWeights, weight}},
                         .raw = {{"B", Identities(true)}, {kDown, Identities(false)}}};
  EXPECT_EQ(RunByHand(rig, each, call).value()["D"], expected);
}

}  // namespace

void ExpectAnyRoutingIsRight(Rig& rig, absl::string_view family) {
  const Case each = {TestProblem("21x16x16", "a_dtype: 'f16' groups: 5 topk: 3 epilogue: 'relu'"),
                     ParseConfig(family).value()};
  using Limits = std::numeric_limits<int32_t>;
  const std::map<std::string, Ids> routings = {
      {"no expert at all", All(-1)},
      {"only the first", All(0)},
      {"only the last", All(kExperts - 1)},
      {"in turn", [](int64_t token, int64_t slot) { return (token + slot) % kExperts; }},
      {"mostly outside", [](int64_t token, int64_t slot) {
         return std::array{2, kExperts, Limits::min(), Limits::max(), -1}.at((token + slot) % 5);
       }}};
  for (const auto& [name, ids] : routings) {
    SCOPED_TRACE(name);
    ExpectRoutingIsRight(rig, each, ids);
  }
}

void ExpectExtremeRoutingsAgree(Rig& rig, const Case& each) {
  constexpr uint8_t kBelowOneInFp8 = 0xb7;
  HandCall call;
  for (const OperandSpec& operand : OperandsOf(each.problem)) {
    if (operand.is_output) continue;
    if (absl::EndsWith(operand.name, "_scale")) {
      call.inputs[operand.name] = All(0.125);
    } else if (SizeBytes(operand.matrix.type) > 1) {
      call.inputs[operand.name] = [](int64_t row, int64_t column) {
        return std::sin(row * row + 3 * column);
      };
    } else {
      std::vector<uint8_t>& bytes = call.raw[operand.name];
      for (int64_t i = 0; i < operand.matrix.SpanBytes(operand.batch); ++i)
        bytes.push_back(i * i % 251 & kBelowOneInFp8);
    }
  }
  const auto run_from = [&](int64_t first_token) {
    call.inputs[kTopkIds] = [=](int64_t token, int64_t) { return token < first_token ? -1 : 1; };
    return RunByHand(rig, each, call).value()["D"];
  };
  const int64_t tokens = each.problem.m();
  EXPECT_THAT(run_from(tokens), testing::Each(0));
  std::vector<double> only_last = run_from(0);
  std::fill(only_last.begin(), only_last.end() - each.problem.k(), 0);
  EXPECT_THAT(only_last, testing::Contains(testing::Gt(0)));
  EXPECT_EQ(run_from(tokens - 1), only_last);
}

void ExpectATokenIgnoresItsBatch(Rig& rig, absl::string_view family) {
  constexpr int kColumns = 72;
  constexpr int kLast = 36;
  const auto run = [&](int first_token) {
    const auto wave = [](double shift) {
      return [shift](int64_t row, int64_t column) {
        return std::sin(1.7 * (static_cast<double>(row) + shift) +
                        0.3 * static_cast<double>(column * column));
      };
    };
    const auto ids = [=](int64_t row, int64_t slot) {
      return (row + first_token) * (slot + 1) % 4;
    };
    const Problem problem =
        TestProblem(absl::StrCat(kLast + 1 - first_token, "x96x", kColumns),
                    "groups: 4 topk: 3 epilogue: 'swiglu' numerics: 'batch-invariant'");
    const HandCall call = {{{"A", wave(first_token)},
                            {"B", wave(0.5)},
                            {kDown, wave(0.25)},
                            {kTopkIds, ids},
                            {kTopkWeights, wave(first_token)}}};
    const std::vector<double> d =
        RunByHand(rig, {problem, ParseConfig(family).value()}, call).value()["D"];
    return std::vector(d.end() - kColumns, d.end());
  };
  const std::vector<double> alone = run(kLast);
  EXPECT_THAT(alone, testing::Contains(testing::Gt(1)));
  EXPECT_EQ(run(0), alone);
}

}  // namespace hone::test
