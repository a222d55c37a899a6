// Verification of a layer of experts, with a planted kernel on the CPU.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/problem/moe.h"
#include "server/worker/workbench.h"
#include "tests/problems.h"

namespace hone {
namespace {

using testing::HasSubstr;

enum class Flaw : uint8_t {
  kNone,
  kWrapsIds,
  kSwapsGateAndUp,
  kDropsOneOfK,
  kDropsOneOfHidden,
  kTakesNextWeight,
  kCountsAnExpertOnce,
  kLeavesIdleTokens,
};

// One pair at a time, in f32 but for the hidden values and the results.
class Planted final : public Runner {
 public:
  Planted(Problem layer, Flaw flaw) : layer_(std::move(layer)), flaw_(flaw) {}

  int64_t ScratchBytes(const Call& /*call*/) const override {
    return HiddenOffsetBytes(layer_) + hidden_.SpanBytes(1);
  }

  absl::Status Run(const Call& call, Stream /*stream*/) const override {
    const int topk = layer_.moe.topk;
    for (int token = 0; token < layer_.m(); ++token) {
      std::vector<double> sums(layer_.k());
      std::vector<int32_t> seen;
      for (int slot = 0; slot < topk; ++slot) {
        const int pair = token * topk + slot;
        auto id = static_cast<int32_t>(Get(call, kTopkIds, 0, token, slot));
        if (flaw_ == Flaw::kWrapsIds && id == layer_.groups) id = 0;
        const bool has_expert = id >= 0 && id < layer_.groups;
        reinterpret_cast<int32_t*>(call.scratch)[pair] = has_expert ? pair : -1;
        if (!has_expert) continue;
        const std::vector<double> hidden = Hidden(call, pair, id);
        if (flaw_ == Flaw::kCountsAnExpertOnce && std::ranges::count(seen, id) > 0) continue;
        seen.push_back(id);
        const int own = flaw_ == Flaw::kTakesNextWeight ? (slot + 1) % topk : slot;
        for (int column = 0; column < layer_.k(); ++column)
          sums[column] += Get(call, kTopkWeights, 0, token, own) * Result(call, hidden, id, column);
      }
      if (flaw_ == Flaw::kLeavesIdleTokens && seen.empty()) continue;
      for (int column = 0; column < layer_.k(); ++column)
        StoreElement(DType::kBF16, sums[column], At(call, "D", 0, token, column));
    }
    return absl::OkStatus();
  }

 private:
  void* At(const Call& call, absl::string_view name, int expert, int64_t row,
           int64_t column) const {
    const auto spec = std::ranges::find(operands_, name, &OperandSpec::name);
    const int64_t offset = expert * spec->matrix.batch_stride() + spec->matrix.Offset(row, column);
    return reinterpret_cast<void*>(call.tensors.at(spec - operands_.begin()).address +
                                   offset * SizeBytes(spec->matrix.type));
  }

  double Get(const Call& call, absl::string_view name, int expert, int64_t row,
             int64_t column) const {
    return LoadElement(std::ranges::find(operands_, name, &OperandSpec::name)->matrix.type,
                       At(call, name, expert, row, column));
  }

  std::vector<double> Hidden(const Call& call, int pair, int expert) const {
    const auto product = [&](int64_t column) {
      double sum = 0;
      for (int k = flaw_ == Flaw::kDropsOneOfK ? 1 : 0; k < layer_.k(); ++k)
        sum += Get(call, "A", 0, pair / layer_.moe.topk, k) * Get(call, "B", expert, k, column);
      return sum;
    };
    std::vector<double> hidden;
    for (int column = 0; column < hidden_.columns; ++column) {
      double gate = product(column);
      double up = product(hidden_.columns + column);
      if (flaw_ == Flaw::kSwapsGateAndUp) std::swap(gate, up);
      auto* const to = reinterpret_cast<void*>(call.scratch + HiddenOffsetBytes(layer_) +
                                               2 * hidden_.Offset(pair, column));
      StoreElement(DType::kBF16, gate / (1 + std::exp(-gate)) * up, to);
      hidden.push_back(LoadElement(DType::kBF16, to));
    }
    return hidden;
  }

  double Result(const Call& call, const std::vector<double>& hidden, int expert, int column) const {
    double sum = 0;
    for (int k = flaw_ == Flaw::kDropsOneOfHidden ? 1 : 0; k < hidden_.columns; ++k)
      sum += hidden[k] * Get(call, kDown, expert, k, column);
    return RoundTo(DType::kBF16, sum);
  }

  const Problem layer_;
  const Flaw flaw_;
  const std::vector<OperandSpec> operands_ = OperandsOf(layer_);
  const Matrix hidden_ = UpOf(layer_).d;
};

TEST(MoeVerification, FindsEachFlaw) {
  const Problem layer =
      TestProblem("5x1024x8", "groups: 3 topk: 3 epilogue: 'swiglu' cache: 'warm'");
  const std::unique_ptr<Testbed> testbed = OpenCpuTestbed();
  const std::unique_ptr<Workbench> workbench = Workbench::Create(*testbed, layer).value();
  EXPECT_EQ(workbench->FindFault(Planted(layer, Flaw::kNone)).value(), "");
  const std::pair<Flaw, const char*> cases[] = {
      {Flaw::kWrapsIds, "hidden[8,0] was written, though no index names its row"},
      {Flaw::kSwapsGateAndUp, ": hidden[0,"},
      {Flaw::kDropsOneOfK, ": hidden[0,"},
      {Flaw::kDropsOneOfHidden, ": D["},
      {Flaw::kTakesNextWeight, ": D["},
      {Flaw::kCountsAnExpertOnce, ": D["},
      {Flaw::kLeavesIdleTokens, ": D[3,0] was not written"}};
  for (const auto& [flaw, fault] : cases)
    EXPECT_THAT(workbench->FindFault(Planted(layer, flaw)).value(), HasSubstr(fault));
}

}  // namespace
}  // namespace hone
