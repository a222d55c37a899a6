#include "kernels/launch/cublaslt_form.h"

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/epilogue/presets.h"
#include "kernels/launch/call.h"

namespace hone::cublaslt {
namespace {

using epilogue::Tensor;

// Values of cublasLtEpilogue_t.
constexpr int kRelu = 2;
constexpr int kBias = 4;
constexpr int kGelu = 32;
constexpr int kDGelu = 64;
constexpr int kAuxiliary = 128;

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
    {"dgelu_tanh", kDGelu | kAuxiliary},
};

// Whatever its tensors are called.
bool IsPreset(const Problem& problem, absl::string_view name) {
  const epilogue::Graph preset = epilogue::Parse(name, {problem.a.type, problem.d.type}).value();
  const auto shape = [](const Tensor& tensor) { return std::pair(tensor.port, tensor.node); };
  return preset.nodes == problem.epilogue->nodes &&
         std::ranges::equal(preset.tensors, problem.epilogue->tensors, {}, shape, shape);
}

}  // namespace

std::optional<v1::CublasltStep> OwnForm(const Problem& problem) {
  if (problem.d.type != problem.a.type && problem.d.type != AccumulatorType(problem.a.type))
    return std::nullopt;
  v1::CublasltStep step;
  if (problem.epilogue->is_plain()) return step;
  for (const auto& [name, value] : kOwnEpilogues) {
    if (!IsPreset(problem, name)) continue;
    step.set_epilogue(value);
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
