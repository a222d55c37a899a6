#include "kernels/epilogue/graph.h"

#include <algorithm>

#include "kernels/epilogue/checker.h"
#include "kernels/epilogue/parser.h"
#include "kernels/epilogue/presets.h"
#include "support/status.h"

namespace hone::epilogue {

bool Graph::Uses(Op op) const { return std::ranges::count(nodes, op, &Node::op) > 0; }

bool Graph::HasRowSums() const {
  return std::ranges::any_of(tensors, [](const Tensor& each) { return each.port.IsRowSum(); });
}

bool Graph::ReadsEarly(int tensor) const {
  std::vector<bool> reads;
  for (const Node& node : nodes) {
    bool any = node.op == Op::kInput && node.tensor == tensor;
    for (int i = 0; i < InputCount(node.op); ++i) any = any || reads[node.inputs[i]];
    reads.push_back(any);
  }
  return std::ranges::any_of(tensors, [&](const Tensor& each) {
    return each.is_output() && each.port.phase < phases - 1 && reads[each.node];
  });
}

absl::StatusOr<Graph> Parse(absl::string_view text, const Context& context) {
  HONE_ASSIGN_OR_RETURN(text, ExpandPreset(text));
  HONE_ASSIGN_OR_RETURN(const Syntax syntax, ParseSyntax(text));
  return Check(syntax, context);
}

PortTables PortsOf(const Graph& graph) {
  PortTables tables;
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kInput) continue;
    Port port = graph.tensors[node.tensor].port;
    port.part = node.part;
    port.partner = node.partner;
    (port.shape == Shape::kScalar ? tables.scalars : tables.inputs).push_back(port);
  }
  for (const Tensor& tensor : graph.tensors) {
    if (!tensor.is_output()) continue;
    (tensor.is_reduction() ? tables.reductions : tables.outputs).push_back(tensor.port);
  }
  return tables;
}

}  // namespace hone::epilogue
