#include "kernels/problem/moe.h"

#include <algorithm>
#include <limits>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/strip.h"
#include "hone/v1/problem.pb.h"
#include "kernels/problem/full_epilogue.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kMaxTopk = 256;
constexpr int kMaxAllGroups = 65536;
// With all that scales and the second product bring, a call then has room for its operands.
constexpr size_t kMaxActivationInputs = 8;

Matrix RowsOfPairs(const Problem& layer, int64_t columns) {
  return {layer.a.type, PairsOf(layer), columns, false, RoundUp(columns, kMoeRowElements)};
}

int64_t HiddenColumns(const Problem& layer) {
  return layer.n() / (layer.epilogue->pairing == epilogue::Pairing::kNone ? 1 : 2);
}

// `product` starts as a copy of the layer, with matrices and an epilogue of its own.
Problem AsProduct(Problem product, MoeProduct::Kind kind, RowIndices indices) {
  product.moe = {};
  product.in_moe = {kind};
  product.min_m = 0;
  product.gathers = indices.gathers;
  product.scatters = indices.scatters;
  product.may_overlap = true;
  // It starts only when the routing has ended, and so when all earlier work has.
  product.constant_b = kind == MoeProduct::kDown;
  product.epilogue = SharedGraph(FullEpilogue(product, *product.epilogue).value());
  return product;
}

absl::Status CheckSizes(const v1::Problem& message, const Problem& problem) {
  if (!problem.is_grouped()) return InvalidArgument("topk: it needs groups; give 1 or more");
  if (message.topk() > kMaxTopk)
    return InvalidArgument("topk: ", message.topk(), " is too many; use up to ", kMaxTopk);
  if (message.all_groups() != 0 &&
      (message.all_groups() < problem.groups || message.all_groups() > kMaxAllGroups)) {
    return InvalidArgument("all_groups: ", message.all_groups(), " will not do; use from the ",
                           problem.groups, " groups up to ", kMaxAllGroups);
  }
  if (problem.gathers || problem.scatters) {
    return InvalidArgument(problem.gathers ? "gather" : "scatter",
                           ": a layer of experts finds its own rows; leave it out");
  }
  if (problem.n() == 0 || problem.k() == 0)
    return InvalidArgument("n, k: a layer of experts has no size of 0 but M");
  if (problem.m() * message.topk() > std::numeric_limits<int32_t>::max())
    return InvalidArgument("m: M times topk is more than 2147483647; use fewer tokens");
  return absl::OkStatus();
}

absl::Status CheckTypes(const Problem& problem) {
  const DType type = problem.a.type;
  if (!IsWideFloat(type) || type == DType::kF64) {
    return InvalidArgument("a_dtype: a layer of experts takes tokens of bf16, f16 or f32, not ",
                           Name(type));
  }
  if (problem.d.type != type)
    return InvalidArgument("out_dtype: a layer of experts keeps A's type, which is ", Name(type));
  if (problem.scaling.quantises_a && !problem.scaling.finds_scales_of_a())
    return InvalidArgument("quantise: a layer of experts finds its own scales; use row or block");
  return absl::OkStatus();
}

absl::Status CheckActivation(const epilogue::Graph& graph) {
  for (const epilogue::Tensor& tensor : std::span(graph.tensors).subspan(1)) {
    if (!tensor.is_output() && !tensor.port.HasRows()) continue;
    return InvalidArgument(
        "epilogue: in a layer of experts it is the activation, which writes only D and reads "
        "nothing by m; remove ",
        tensor.name);
  }
  if (graph.tensors.size() <= 1 + kMaxActivationInputs) return absl::OkStatus();
  return InvalidArgument("epilogue: in a layer of experts it reads up to ", kMaxActivationInputs,
                         " tensors");
}

absl::Status CheckProducts(const Problem& layer) {
  HONE_RETURN_IF_ERROR(WithContext(FullEpilogue(layer, *layer.epilogue).status(), "epilogue"));
  HONE_RETURN_IF_ERROR(
      WithContext(ProblemFromProto(ToProto(UpOf(layer))).status(), "the first product"));
  HONE_RETURN_IF_ERROR(
      WithContext(ProblemFromProto(ToProto(DownOf(layer))).status(), "the product with down"));
  std::set<std::string> names;
  for (const OperandSpec& operand : OperandsOfMoe(layer)) {
    if (names.insert(operand.name).second) continue;
    return InvalidArgument("epilogue: ", operand.name,
                           " is a name of the layer's own; rename the tensor");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetMoe(const v1::Problem& message, Problem& problem) {
  if (message.topk() == 0) {
    if (message.all_groups() == 0 && !problem.moe.has_down_bias) return absl::OkStatus();
    return InvalidArgument(problem.moe.has_down_bias ? "down_bias" : "all_groups",
                           ": it needs topk; give 1 or more");
  }
  HONE_RETURN_IF_ERROR(CheckSizes(message, problem));
  HONE_RETURN_IF_ERROR(CheckTypes(problem));
  HONE_RETURN_IF_ERROR(CheckActivation(*problem.epilogue));
  problem.moe.topk = message.topk();
  problem.moe.all_groups = message.all_groups() == problem.groups ? 0 : message.all_groups();
  HONE_ASSIGN_OR_RETURN(epilogue::Graph down,
                        epilogue::Parse(problem.moe.has_down_bias ? "D = acc + down_bias[b,n]" : "",
                                        {.operand_type = problem.a.type}));
  problem.moe.down_epilogue = SharedGraph(std::move(down));
  problem.d.columns = problem.k();
  return CheckProducts(problem);
}

Problem UpOf(const Problem& layer, RowIndices indices) {
  Problem up = layer;
  if (!indices.gathers) up.a = RowsOfPairs(layer, layer.k());
  up.d = RowsOfPairs(layer, HiddenColumns(layer));
  return AsProduct(std::move(up), MoeProduct::kUp, indices);
}

Problem DownOf(const Problem& layer, RowIndices indices) {
  Problem down = layer;
  down.a = RowsOfPairs(layer, HiddenColumns(layer));
  down.b.rows = DivideUp(HiddenColumns(layer), ValuesInElement(layer.b.type));
  down.b.columns = layer.k();
  down.b.leading = down.b.inner();
  down.d = RowsOfPairs(layer, layer.k());
  down.epilogue = layer.moe.down_epilogue;
  return AsProduct(std::move(down), MoeProduct::kDown, indices);
}

std::string NameInLayer(const Problem& product, const std::string& operand) {
  for (const char* inside : {"A", "D", kScaleOfA, kGroupEnds, kRowsOfA, kRowsOfD}) {
    if (operand == inside) return "";
  }
  if (product.in_moe.kind == MoeProduct::kUp) return operand;
  if (operand == "B") return kDown;
  absl::string_view rest = operand;
  return absl::ConsumePrefix(&rest, "b_") ? absl::StrCat(kDown, "_", rest) : operand;
}

std::vector<OperandSpec> OperandsOfMoe(const Problem& layer) {
  std::vector<OperandSpec> operands;
  for (const Problem& product : {UpOf(layer), DownOf(layer)}) {
    for (OperandSpec& operand : OperandsOf(product)) {
      operand.name = NameInLayer(product, operand.name);
      if (!operand.name.empty()) operands.push_back(std::move(operand));
    }
  }
  const auto own = [&layer](const char* name, const Matrix& matrix, bool is_output = false) {
    return OperandSpec{.name = name,
                       .matrix = matrix,
                       .align_bytes = std::max(layer.align_bytes, SizeBytes(matrix.type)),
                       .is_output = is_output};
  };
  operands.insert(operands.begin() + 1, own("D", layer.d, /*is_output=*/true));
  operands.insert(operands.begin(), own("A", layer.a));
  const int topk = layer.moe.topk;
  operands.push_back(own(kTopkIds, {DType::kS32, layer.m(), topk, false, topk}));
  operands.push_back(own(kTopkWeights, {DType::kF32, layer.m(), topk, false, topk}));
  return operands;
}

int64_t HiddenOffsetBytes(const Problem& layer) {
  constexpr int kAlignBytes = 256;
  return RoundUp(PairsOf(layer) * SizeBytes(DType::kS32), kAlignBytes);
}

}  // namespace hone
