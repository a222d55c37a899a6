#include "kernels/runtime/cublaslt/cublaslt_form.h"

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/epilogue/presets.h"
#include "kernels/runtime/plan/call.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace hone::cublaslt {
namespace {

using epilogue::Tensor;

// Further bits of cublasLtEpilogue_t.
constexpr int kBias = 4;
constexpr int kGelu = 32;
constexpr int kDGelu = 64;
constexpr int kAuxiliary = 128;

// Values of cublasLtMatmulMatrixScale_t.
constexpr int kVector16 = 1;
constexpr int kVector32 = 2;
constexpr int kOuterVector = 3;
constexpr int kVector128 = 4;
constexpr int kBlock128 = 5;

// Its other epilogues keep ReLU's input as a mask of bits, or sum D before it is rounded.
constexpr std::pair<absl::string_view, int> kOwnEpilogues[] = {
    {"linear", 0},
    {"residual", 0},
    {"bias", kBias},
    {"relu", kRelu},
    {"bias_relu", kRelu | kBias},
    {"gelu_tanh", kGelu},
    {"bias_gelu_tanh", kGelu | kBias},
    {"gelu_tanh_aux", kGelu | kAuxiliary},
    {"bias_gelu_tanh_aux", kGelu | kBias | kAuxiliary},
};

void SetScales(const Problem& problem, int a_mode, int b_mode, v1::CublasltStep& step) {
  step.mutable_a_scale()->set_operand(OperandIndex(problem, kScaleOfA));
  step.mutable_a_scale()->set_mode(a_mode);
  step.mutable_b_scale()->set_operand(OperandIndex(problem, kScaleOfB));
  step.mutable_b_scale()->set_mode(b_mode);
}

std::optional<v1::CublasltStep> OwnEightBitForm(const Problem& problem) {
  if (!problem.epilogue->text.empty()) return std::nullopt;
  v1::CublasltStep step = ProductForm(problem);
  if (problem.sums_integers()) {
    return problem.epilogue->is_plain() && problem.d.type == DType::kS32 ? std::optional(step)
                                                                         : std::nullopt;
  }
  if (!IsWideFloat(problem.d.type)) return std::nullopt;
  if (!problem.scaling.follows_the_sum()) return step;
  if (problem.batch > 1) return std::nullopt;
  const int mode = problem.scaling.mode == Scaling::kRow ? kOuterVector : 0;
  SetScales(problem, mode, mode, step);
  return step;
}

// Whatever its tensors are called.
bool IsPreset(const Problem& problem, absl::string_view name) {
  const epilogue::Graph preset =
      epilogue::Parse(name, {UsualOutputType(problem), problem.d.type}).value();
  const auto shape = [](const Tensor& tensor) { return std::pair(tensor.port, tensor.node); };
  return preset.nodes == problem.epilogue->nodes &&
         std::ranges::equal(preset.tensors, problem.epilogue->tensors, {}, shape, shape);
}

}  // namespace

absl::Status CheckProduct(const Problem& problem) {
  if (problem.is_grouped()) return InvalidArgument("it has no groups");
  if (problem.has_parts()) return InvalidArgument("it takes B as one matrix, not in parts");
  if (problem.has_quantised_weights()) return InvalidArgument("it has no quantised weights");
  if (problem.scaling.quantises_a) return InvalidArgument("it does not quantise A");
  if (IsBlockScaled(problem.a.type) && problem.batch > 1)
    return InvalidArgument("it takes ", Name(problem.a.type), " with no batch");
  if (IsBlockScaled(problem.a.type) &&
      DivideUp(problem.k(), problem.grids().a.depth) % layout::TiledScales::kTileScales != 0) {
    return InvalidArgument(
        "it would apply the padding of scales that do not come in fours along K");
  }
  if (problem.scaling.mode == Scaling::kBlock &&
      (problem.batch > 1 || problem.m() % 4 != 0 || DivideUp(problem.k(), kScaleBlock) % 4 != 0)) {
    return InvalidArgument(
        "it takes block scales with no batch, and with M and the blocks of K in fours");
  }
  return absl::OkStatus();
}

// The library states no bounds for its functions, and verification cannot show them where the
// sum's own interval is wider.
absl::Status CheckStep(const Problem& problem, const v1::CublasltStep& step) {
  const bool is_coarse = problem.epilogue->precision == epilogue::Precision::kCoarse;
  if ((step.epilogue() & kDGelu) != 0 || ((step.epilogue() & kGelu) != 0 && !is_coarse))
    return InvalidArgument("its GELU is not exact enough");
  return CheckProduct(problem);
}

v1::CublasltStep ProductForm(const Problem& problem) {
  v1::CublasltStep step;
  if (problem.scaling.mode == Scaling::kBlock) {
    SetScales(problem, kVector128, kBlock128, step);
  } else if (IsBlockScaled(problem.a.type)) {
    const int mode = problem.a.type == DType::kNVFP4 ? kVector16 : kVector32;
    SetScales(problem, mode, mode, step);
  } else {
    step.set_fast_accumulation(IsFp8(problem.a.type) && problem.numerics == Numerics::kFast);
  }
  return step;
}

std::optional<v1::CublasltStep> OwnForm(const Problem& problem) {
  if (!CheckProduct(problem).ok()) return std::nullopt;
  if (SizeBytes(problem.a.type) == 1) return OwnEightBitForm(problem);
  if (problem.d.type != problem.a.type && problem.d.type != AccumulatorType(problem.a.type))
    return std::nullopt;
  v1::CublasltStep step;
  if (problem.epilogue->is_plain()) return step;
  for (const auto& [name, value] : kOwnEpilogues) {
    if (!IsPreset(problem, name)) continue;
    step.set_epilogue(value);
    if (!CheckStep(problem, step).ok()) return std::nullopt;
    step.set_scaled(problem.epilogue->Uses(epilogue::Op::kAlpha));
    for (const Tensor& tensor : std::span(problem.epilogue->tensors).subspan(1)) {
      const int operand = kOperandD + tensor.port.tensor;
      if (tensor.port.shape != epilogue::Shape::kMatrix) {
        step.set_bias(operand);
      } else if (value == 0) {
        step.set_addend(operand);
      } else {
        step.set_auxiliary(operand);
      }
    }
    return step;
  }
  return std::nullopt;
}

}  // namespace hone::cublaslt
