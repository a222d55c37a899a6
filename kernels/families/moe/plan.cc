#include "kernels/families/moe/plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/substitute.h"
#include "kernels/families/common/quantise_plan.h"
#include "kernels/problem/moe.h"

namespace hone::moe {
namespace {

using plan::Value;
using Tensors = std::map<std::string, plan::Tensor>;

// As in kernels/device/moe_steps.cuh.
constexpr int kRowThreads = 128;
constexpr int kIndexBytes = 4;

// With few pairs, spare blocks cost less than a block's second turn would.
int PairsPerOwn(const Problem& layer) {
  constexpr int64_t kFewPairs = 1024;
  if (PairsOf(layer) <= kFewPairs) return 1;
  return static_cast<int>(std::max<int64_t>(layer.moe.all_groups / layer.groups, 1));
}

class Planner {
 public:
  Planner(const Problem& layer, const Target& target) : layer_(layer), target_(target) {}

  PlanDraft Run(Product up, Product down) && {
    const int topk = layer_.moe.topk;
    plan::Require(draft_.plan, plan::Equal(plan::Leading(OperandIndex(layer_, kTopkIds)), topk),
                  absl::StrCat("topk is ", topk));
    AddRouting();

    Tensors of_up = Tokens(up.problem.gathers);
    of_up.insert({{"D", hidden_}, {kGroupEnds, {ends_}}, {kRowsOfA, {tokens_, plan::M()}}});
    Splice(std::move(up), plan::N(), plan::K(), of_up);

    Tensors of_down = Hidden(down.problem.k());
    of_down.insert({{"D", results_}, {kGroupEnds, {ends_}}});
    Splice(std::move(down), plan::K(), hidden_columns_, of_down);

    AddSum();
    return std::move(draft_);
  }

 private:
  Value Take(const Value& bytes) { return plan::TakeScratch(draft_.plan, bytes); }

  plan::Tensor TakeRows(const Value& columns) {
    const Value leading = plan::RoundUp(columns, kMoeRowElements);
    return {Take(pairs_ * leading * SizeBytes(layer_.a.type)), leading};
  }

  Value AddressOf(const char* operand) const {
    return plan::AddressOf(OperandIndex(layer_, operand));
  }

  // Whether its rows start at multiples of 16 bytes. If so, the plan requires that.
  bool RequireIfAligned(int operand, const Matrix& matrix) {
    if (!target_.is_gpu() || NeedsRepacking(layer_, matrix)) return false;
    plan::RequireRowAlignment(draft_.plan, operand, kCopyAlignmentBytes);
    return true;
  }

  // A small block leaves room on its SM for the first product to set itself up.
  void AddRouting() {
    const int threads = !target_.is_gpu() ? 1 : PairsOf(layer_) <= 1024 ? 128 : 1024;
    const int run = PairsOf(layer_) <= threads ? 1 : 8;
    const Arguments params = draft_.AddKernel(
        {.name = "hone_route",
         .type = absl::Substitute("Route<$0, $1, $2>", layer_.moe.topk, threads, run),
         .blocks = target_.is_gpu() ? plan::Batch() : 1,
         .threads = threads,
         .shared_bytes = threads / 4,
         .overlaps_previous = layer_.may_overlap});
    params.I64("ids", AddressOf(kTopkIds));
    params.I64("rows", rows_);
    params.I64("tokens", tokens_);
    params.I64("ends", ends_);
    params.I32("pairs", pairs_);
    params.I32("groups", plan::Batch());
  }

  // A product's A and its scales.
  Tensors Quantised(QuantiseStep step) {
    const bool by_blocks = layer_.scaling.mode == Scaling::kBlock;
    const Value leading = plan::RoundUp(plan::Max(step.rows, 1), kMoeRowElements);
    const Value blocks = by_blocks ? plan::DivideUp(step.k, kScaleBlock) : 1;
    step.scales = {Take(leading * blocks * SizeBytes(DType::kF32)), leading};
    // So that the product that follows can set itself up meanwhile.
    Problem overlapping = layer_;
    overlapping.may_overlap = overlapping.constant_b = true;
    return {{"A", AddQuantiseStep(draft_, overlapping, target_, step)}, {kScaleOfA, step.scales}};
  }

  Tensors Tokens(bool are_gathered) {
    const plan::Tensor tokens = plan::TensorOf(kOperandA);
    if (layer_.scaling.quantises_a) {
      return Quantised({.name = "hone_quantise_tokens",
                        .from = tokens,
                        .is_aligned = RequireIfAligned(kOperandA, layer_.a),
                        .tuned_k = layer_.k(),
                        .k = plan::K(),
                        .rows = are_gathered ? plan::M() : pairs_,
                        .scales = {0},
                        .sources = are_gathered ? 0 : tokens_,
                        .used_rows = are_gathered ? 0 : used_rows_,
                        .rows_per_used = are_gathered ? 1 : pairs_per_own_});
    }
    if (are_gathered) return {{"A", tokens}};
    const plan::Tensor copy = TakeRows(plan::K());
    const Arguments params =
        draft_.AddKernel({.name = "hone_copy_tokens",
                          .type = absl::Substitute("CopyTokens<$0, $1>", SourceName(layer_.a.type),
                                                   RequireIfAligned(kOperandA, layer_.a)),
                          .blocks = plan::DivideUp(pairs_, pairs_per_own_),
                          .threads = kRowThreads,
                          .overlaps_previous = true});
    params.Tensor("from", tokens);
    params.I64("to", copy.address);
    params.I64("to_leading", copy.leading);
    params.I64("tokens", tokens_);
    params.I64("used_rows", used_rows_);
    params.I32("columns", plan::K());
    return {{"A", copy}};
  }

  Tensors Hidden(int64_t hidden_k) {
    if (!layer_.scaling.quantises_a) return {{"A", hidden_}};
    return Quantised({.name = "hone_quantise_hidden",
                      .from = hidden_,
                      .is_aligned = true,
                      .tuned_k = hidden_k,
                      .k = hidden_columns_,
                      .rows = pairs_,
                      .scales = {0},
                      .used_rows = used_rows_,
                      .rows_per_used = pairs_per_own_});
  }

  // Adds a product's conditions and steps. `inside` has those of its operands that the layer lacks.
  void Splice(Product product, const Value& n, const Value& k, const Tensors& inside) {
    std::vector<plan::Tensor> operands;
    for (const v1::Operand& operand : product.plan.operands()) {
      const std::string name = NameInLayer(product.problem, operand.name());
      operands.push_back(name.empty() ? inside.at(operand.name())
                                      : plan::TensorOf(OperandIndex(layer_, name)));
    }
    std::optional<Value> scratch;
    const auto in_layer = [&](const v1::Formula& leaf) -> std::optional<Value> {
      switch (leaf.op()) {
        case v1::Formula::OP_M:
          return pairs_;
        case v1::Formula::OP_N:
          return n;
        case v1::Formula::OP_K:
          return k;
        case v1::Formula::OP_SCRATCH:
          return scratch;
        case v1::Formula::OP_CONSTANT:
          return std::nullopt;
        default:
          return operands.at(leaf.value()).Find(leaf.op());
      }
    };
    if (product.plan.has_scratch_bytes()) {
      v1::Formula bytes = product.plan.scratch_bytes();
      ReplaceLeaves(bytes, in_layer);
      scratch = Take(Value(bytes));
    }
    ReplaceLeaves(product.plan, in_layer);
    const char* const place = product.problem.in_moe.kind == MoeProduct::kUp ? "first" : "second";
    for (const v1::Condition& condition : product.plan.conditions()) {
      plan::Require(draft_.plan, Value(condition.holds()),
                    absl::StrCat(condition.text(), ", in the ", place, " product"));
    }
    draft_.plan.mutable_steps()->MergeFrom(product.plan.steps());
  }

  void AddSum() {
    const int block_columns = kRowThreads * kCopyAlignmentBytes / SizeBytes(layer_.d.type);
    const Value blocks =
        plan::M() * (target_.is_gpu() ? plan::DivideUp(plan::K(), block_columns) : 1);
    plan::Require(draft_.plan, plan::AtMost(blocks, kMaxBlocks), "D has under 2^31 blocks to sum");
    const Arguments params = draft_.AddKernel(
        {.name = "hone_sum_results",
         .type = absl::Substitute("SumResults<$0, $1, $2>", SourceName(layer_.d.type),
                                  layer_.moe.topk, RequireIfAligned(kOperandD, layer_.d)),
         .blocks = blocks,
         .threads = target_.is_gpu() ? kRowThreads : 1,
         .overlaps_previous = true});
    params.I64("results", results_.address);
    params.I64("results_leading", results_.leading);
    params.I64("rows", rows_);
    params.I64("weights", AddressOf(kTopkWeights));
    params.Tensor("d", kOperandD);
    params.I32("columns", plan::K());
  }

  const Problem& layer_;
  const Target& target_;
  PlanDraft draft_{layer_};
  const Value pairs_ = plan::M() * layer_.moe.topk;
  // Under expert parallelism, blocks for the other ranks' pairs would take longer than the work.
  const int pairs_per_own_ = PairsPerOwn(layer_);
  const Value hidden_columns_ = plan::ColumnsOfD(layer_);
  // The first two lie where HiddenOffsetBytes() says.
  const Value rows_ = Take(pairs_ * kIndexBytes);
  const plan::Tensor hidden_ = TakeRows(hidden_columns_);
  const Value ends_ = Take(plan::Batch() * kIndexBytes);
  const Value used_rows_ = ends_ + (plan::Batch() - 1) * kIndexBytes;
  const Value tokens_ = Take(pairs_ * kIndexBytes);
  const plan::Tensor results_ = TakeRows(plan::K());
};

}  // namespace

PlanDraft MakePlan(const Problem& layer, const Target& target, Product up, Product down) {
  return Planner(layer, target).Run(std::move(up), std::move(down));
}

// Round figures. Gathering slows an H100's tensor cores by about a tenth.
double EstimateOwnUs(const Problem& layer, const Problem& up) {
  constexpr double kStepUs = 1.5;
  constexpr double kBytesPerUs = 2.5e6;
  constexpr double kGatheredFlopsPerUs = 6e9;
  const auto pass_us = [&](int64_t columns) {
    return kStepUs + static_cast<double>(up.m() * columns * SizeBytes(layer.a.type)) / kBytesPerUs;
  };
  const bool quantises = layer.scaling.quantises_a;
  const double tokens_us =
      up.gathers ? Flops(up) / kGatheredFlopsPerUs + (quantises ? kStepUs : 0) : pass_us(layer.k());
  return kStepUs + tokens_us + (quantises ? pass_us(up.d.columns) : 0) + pass_us(layer.k());
}

}  // namespace hone::moe
