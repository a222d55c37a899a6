#include "kernels/problem/full_epilogue.h"

#include <algorithm>
#include <utility>

#include "support/status.h"

namespace hone {
namespace {

using epilogue::Graph;
using epilogue::Node;
using epilogue::Op;
using epilogue::Part;
using epilogue::Shape;

void AddScaleTensors(const Problem& problem, Graph& graph) {
  const bool by_row = problem.scaling.mode == Scaling::kRow;
  const auto add = [&](const char* name, Shape shape, DType type) {
    epilogue::Port port = {.tensor = static_cast<int>(graph.tensors.size()),
                           .shape = by_row ? shape : Shape::kScalar};
    port.type = type;
    graph.tensors.push_back(
        {name, port, port.HasColumns() && graph.pairing != epilogue::Pairing::kNone});
  };
  if (!problem.has_quantised_weights()) add(kScaleOfA, Shape::kPerRow, DType::kF32);
  add(IsBlockScaled(problem.b.type) ? kTensorScaleOfB : kScaleOfB, Shape::kPerColumn,
      problem.scaling.type);
}

// By the tensors from `first_scale` on.
void ScaleSums(int first_scale, Graph& graph) {
  const auto add = [&graph](const Node& node) {
    const auto index = std::ranges::find(graph.nodes, node) - graph.nodes.begin();
    if (index == std::ssize(graph.nodes)) graph.nodes.push_back(node);
    return static_cast<int>(index);
  };
  std::vector<int> moved;
  for (Node node : std::exchange(graph.nodes, {})) {
    for (int i = 0; i < InputCount(node.op); ++i) node.inputs[i] = moved[node.inputs[i]];
    int value = add(node);
    for (int i = first_scale; node.op == Op::kAcc && i < std::ssize(graph.tensors); ++i) {
      const Part part = graph.tensors[i].full_width ? node.part : Part::kWhole;
      const int partner = graph.tensors[i].port.HasColumns() ? node.partner : 0;
      const int scale = add({.op = Op::kInput, .part = part, .tensor = i, .partner = partner});
      value = add({.op = Op::kMultiply, .inputs = {value, scale}});
    }
    moved.push_back(value);
  }
  for (epilogue::Tensor& tensor : graph.tensors) {
    if (tensor.is_output()) tensor.node = moved[tensor.node];
  }
}

void SpanGroups(const Problem& problem, int first_scale, Graph& graph) {
  graph.grouped = true;
  for (epilogue::Tensor& tensor : graph.tensors) {
    epilogue::Port& port = tensor.port;
    const bool of_a = port.tensor >= first_scale && tensor.name == kScaleOfA;
    if (port.HasRows() || of_a) port.per_batch = false;
    if (port.HasRows() && (of_a ? problem.gathers : problem.scatters)) {
      port.row_map = of_a ? epilogue::RowMap::kOfA : epilogue::RowMap::kOfD;
    }
  }
}

}  // namespace

absl::StatusOr<Graph> FullEpilogue(const Problem& problem, Graph graph) {
  const auto first_scale = static_cast<int>(graph.tensors.size());
  if (problem.scaling.follows_the_sum()) {
    AddScaleTensors(problem, graph);
    ScaleSums(first_scale, graph);
  }
  if (problem.is_grouped()) SpanGroups(problem, first_scale, graph);
  if (graph.tensors.size() > epilogue::kMaxTensors || graph.nodes.size() > epilogue::kMaxNodes) {
    return InvalidArgument("with the scales, it passes the limit of ", epilogue::kMaxTensors - 1,
                           " tensors besides D or ", epilogue::kMaxNodes, " operations");
  }
  return graph;
}

}  // namespace hone
