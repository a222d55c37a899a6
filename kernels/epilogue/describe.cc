#include "kernels/epilogue/describe.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/epilogue/spelling.h"

namespace hone::epilogue {
namespace {

std::string Named(const Tensor& output) {
  return absl::StrCat(output.name, Indices(output.port, /*is_output=*/true));
}

std::string Leaf(const Graph& graph, const Node& node) {
  const std::string part =
      node.part == Part::kWhole ? "" : absl::StrCat(".", Name(graph.pairing, node.part));
  if (node.op == Op::kConstant) return absl::StrCat(node.constant);
  if (node.op == Op::kAcc) return AccText(node.partner) + part;
  if (node.op == Op::kColumn)
    return node.period == 0 ? "n" : absl::StrCat("(", ColumnText(node.period), ")");
  if (node.op == Op::kAlpha || node.op == Op::kBeta)
    return node.op == Op::kAlpha ? "alpha" : "beta";
  const Tensor& tensor = graph.tensors[node.tensor];
  return tensor.is_output() ? Named(tensor)
                            : ReadText(tensor.name + part, tensor.port, node.partner);
}

std::string Operation(const Node& node, const std::vector<std::string>& values) {
  std::vector<absl::string_view> inputs;
  for (int i = 0; i < InputCount(node.op); ++i) inputs.push_back(values[node.inputs[i]]);
  if (node.op == Op::kRound) return absl::StrCat(inputs[0], " rounded to ", Name(node.type));
  const Spelling& spelling = SpellingOf(node.op);
  if (spelling.binding == kAtom)
    return absl::StrCat(spelling.text, "(", absl::StrJoin(inputs, ", "), ")");
  if (spelling.binding == kPrefix) return absl::StrCat(spelling.text, inputs[0]);
  return absl::StrCat(inputs[0], " ", spelling.text, " ", inputs[1]);
}

}  // namespace

std::string Describe(const Graph& graph) {
  std::string text = absl::StrCat(
      "Epilogue, in ", Name(graph.real()),
      graph.precision == Precision::kCoarse ? " with coarse functions" : "",
      graph.phases > 1 ? absl::StrCat(", in ", graph.phases, " passes over each tile") : "", ":\n");
  std::vector<std::string> values;
  int operations = 0;
  for (const Node& node : graph.nodes) {
    const bool is_leaf = InputCount(node.op) == 0;
    values.push_back(is_leaf ? Leaf(graph, node) : absl::StrCat("%", ++operations));
    if (!is_leaf) absl::StrAppend(&text, "  ", values.back(), " = ", Operation(node, values), "\n");
  }
  for (const Tensor& tensor : graph.tensors) {
    if (!tensor.is_output()) continue;
    const std::string& value = values[tensor.node];
    absl::StrAppend(
        &text, "  ", Named(tensor), ": ", Name(tensor.port.type), " = ",
        tensor.is_reduction() ? absl::StrCat(Name(tensor.port.reducer), "(", value, ")") : value,
        "\n");
  }
  return text;
}

}  // namespace hone::epilogue
