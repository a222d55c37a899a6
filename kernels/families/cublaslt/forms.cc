#include "kernels/families/cublaslt/forms.h"

#include <algorithm>

#include "absl/strings/substitute.h"
#include "kernels/epilogue/presets.h"
#include "kernels/families/epilogue_plan.h"
#include "kernels/families/tile_order.h"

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

constexpr int kVectorBytes = 16;

// Whatever its tensors are called.
bool IsPreset(const Problem& problem, absl::string_view name) {
  const epilogue::Graph preset = epilogue::Parse(name, {problem.a.type, problem.d.type}).value();
  const auto shape = [](const Tensor& tensor) { return std::pair(tensor.port, tensor.node); };
  return preset.nodes == problem.epilogue->nodes &&
         std::ranges::equal(preset.tensors, problem.epilogue->tensors, {}, shape, shape);
}

layout::PassTile TileOfPass(const Problem& problem) {
  // Few rows make many blocks for a small problem, and many make few parts of a reduction.
  layout::PassTile tile = {
      .columns = 256, .width = 8, .threads = 256, .swapped = FollowingDSwaps(problem)};
  tile.rows = (tile.swapped ? problem.n() : problem.m()) < 1024 ? 8 : 32;
  for (const Tensor& tensor : problem.epilogue->tensors) {
    const Matrix matrix = MatrixOf(problem, tensor);
    const bool along_columns =
        tensor.port.shape != epilogue::Shape::kScalar && matrix.column_major == tile.swapped;
    if (along_columns && !tensor.is_reduction() && !tensor.full_width &&
        RowAlignmentBytes(problem, matrix) >= kVectorBytes) {
      tile.aligned |= 1U << tensor.port.tensor;
    }
  }
  return tile;
}

bool ProductIsAligned(const Problem& problem) {
  const int64_t columns = FollowingDSwaps(problem) ? problem.m() : problem.d.columns;
  return problem.epilogue->pairing != epilogue::Pairing::kAlternate &&
         columns * SizeBytes(problem.epilogue->real()) % kVectorBytes == 0;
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

std::string PassSource(const Problem& problem, const Target& target) {
  return absl::Substitute(R"(#include "$0"
$1
constexpr hone::layout::PassTile kTile = $2;
using Pass = hone::device::EpiloguePass<hone::device::Epilogue, kTile, $3>;
HONE_KERNEL(hone_pass, Pass)
)",
                          kPassHeader, EpilogueSource(problem, target),
                          SourceOf(TileOfPass(problem)), ProductIsAligned(problem));
}

void AddProductAndPass(v1::Plan& plan, const Problem& problem, v1::CublasltStep step) {
  const layout::PassTile tile = TileOfPass(problem);
  const int sum_bytes = SizeBytes(problem.epilogue->real());
  const plan::Value product =
      plan::TakeScratch(plan, plan::M() * plan::N() * plan::Batch() * sum_bytes);
  *step.mutable_product() = product.formula();
  step.set_product_column_major(tile.swapped);
  *plan.add_steps()->mutable_cublaslt() = std::move(step);

  const PartCounts tiles = PartsOfTiles(problem, tile.swapped, tile.rows, tile.columns);
  const EpiloguePlan epilogue(plan, problem, tile.swapped, tiles);
  v1::KernelStep& pass = *plan.add_steps()->mutable_kernel();
  pass.set_name("hone_pass");
  *pass.mutable_blocks() = (tiles.of_scalar * plan::Batch()).formula();
  pass.set_threads(tile.threads);
  pass.set_shared_bytes(tile.SpareSums() * sum_bytes);
  plan::AddI64(pass, product);
  epilogue.AddArguments(pass);
  AddTileGrid(pass, problem, {.along_n = !tile.swapped, .group = 1},
              tile.swapped ? tile.columns : tile.rows, tile.swapped ? tile.rows : tile.columns);
  epilogue.AddFinishingSteps();
}

}  // namespace hone::cublaslt
