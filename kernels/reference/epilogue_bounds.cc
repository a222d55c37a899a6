#include "kernels/reference/epilogue_bounds.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/runtime/drivers/device_memory.h"

namespace hone {
namespace {

using reference::Evaluation;

void KeepNodesOf(const epilogue::Graph& graph, int last, Evaluation& evaluation) {
  std::vector<bool> needed(last + 1);
  needed[last] = true;
  for (int i = last; i >= 0; --i) {
    const epilogue::Node& node = graph.nodes[i];
    for (int j = 0; needed[i] && j < InputCount(node.op); ++j) needed[node.inputs[j]] = true;
  }
  std::vector<int> positions(last + 1);
  evaluation.node_count = 0;
  for (int i = 0; i <= last; ++i) {
    if (!needed[i]) continue;
    positions[i] = evaluation.node_count++;
    epilogue::Node& node = evaluation.nodes[positions[i]] = graph.nodes[i];
    for (int& input : node.inputs) input = positions[input];
    // SumRows() has made it a reduction of one block that spans the row.
    if (node.op == epilogue::Op::kInput && graph.tensors[node.tensor].port.IsRowSum())
      node.op = epilogue::Op::kBlock;
  }
}

absl::Status EvaluateOutput(Reference& reference, Driver& driver, Evaluation& evaluation) {
  const int64_t pieces = evaluation.pieces() == 1 ? 0 : evaluation.elements() * evaluation.pieces();
  HONE_ASSIGN_OR_RETURN(const DeviceMemory memory,
                        DeviceMemory::Allocate(driver, pieces * sizeof(reference::Piece)));
  evaluation.pieces_address = memory.address();
  return reference.Evaluate(evaluation);
}

// Replaces a matrix by the bounds of its rows' sums, and returns their memory. They are those of
// the epilogue `sums[m] = sum(terms[m,n])`, for a D of the matrix's size.
absl::StatusOr<DeviceMemory> SumRows(Reference& reference, Driver& driver,
                                     const epilogue::Graph& graph, reference::Bounds& tensor) {
  constexpr int kTerms = 1;
  constexpr int kSums = 2;
  const Matrix sums = {.type = graph.real(), .rows = tensor.low.rows, .columns = 1};
  const int64_t batches = tensor.low.batches;
  const int64_t bytes = sums.SpanBytes(batches);
  HONE_ASSIGN_OR_RETURN(DeviceMemory memory, DeviceMemory::Allocate(driver, 2 * bytes));
  Evaluation evaluation = {
      .nodes = {{.op = epilogue::Op::kInput, .tensor = kTerms}},
      .node_count = 1,
      .precision = graph.precision,
      .tensors = {tensor,
                  tensor,
                  {ViewOf(sums, batches, memory.address()),
                   ViewOf(sums, batches, memory.address() + bytes)}},
      .output = {
          .tensor = kSums, .shape = epilogue::Shape::kPerRow, .reducer = epilogue::Reducer::kSum}};
  HONE_RETURN_IF_ERROR(EvaluateOutput(reference, driver, evaluation));
  tensor = evaluation.tensors[kSums];
  return memory;
}

}  // namespace

absl::Status EvaluateEpilogue(Reference& reference, Driver& driver, const epilogue::Graph& graph,
                              double alpha, double beta, const reference::Bounds& acc,
                              std::span<const reference::Bounds> tensors, RowOrigins rows) {
  Evaluation evaluation = {.precision = graph.precision,
                           .pairing = graph.pairing,
                           .alpha = alpha,
                           .beta = beta,
                           .acc = acc,
                           .row_groups = rows.groups,
                           .row_sources = rows.sources};
  std::ranges::copy(tensors, evaluation.tensors);
  std::vector<DeviceMemory> row_sums;
  for (const epilogue::Tensor& tensor : graph.tensors) {
    evaluation.block_columns[tensor.port.tensor] =
        tensor.port.IsRowSum() ? std::numeric_limits<int>::max() : tensor.port.block_columns;
    if (tensor.port.IsRowSum()) {
      HONE_ASSIGN_OR_RETURN(
          row_sums.emplace_back(),
          SumRows(reference, driver, graph, evaluation.tensors[tensor.port.tensor]));
    }
    // A's scales go by A's rows, also where those are not gathered but D's are scattered.
    if (tensor.port.HasRows() && tensor.port.row_map != graph.tensors[0].port.row_map)
      evaluation.tensor_along_a = tensor.port.tensor;
  }
  for (int phase = 0; phase < graph.phases; ++phase) {
    for (const epilogue::Tensor& tensor : graph.tensors) {
      if (!tensor.is_output() || tensor.port.phase != phase) continue;
      evaluation.output = tensor.port;
      KeepNodesOf(graph, tensor.node, evaluation);
      HONE_RETURN_IF_ERROR(EvaluateOutput(reference, driver, evaluation));
    }
  }
  return absl::OkStatus();
}

}  // namespace hone
