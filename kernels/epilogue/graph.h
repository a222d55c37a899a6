// An epilogue, checked. docs/epilogues.md defines the language.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/epilogue/node.cuh"
#include "kernels/problem/dtype.h"

namespace hone::epilogue {

// An input or an output.
struct Tensor {
  std::string name;
  Port port;                // Its part is kWhole, and it has no partner.
  bool full_width = false;  // An input that is read in parts, so as wide as the product.
  int node = -1;            // What an output stores, or a reduction's terms. An input has none.

  bool is_output() const { return node >= 0; }
  bool is_reduction() const { return port.reducer != Reducer::kNone; }
  bool operator==(const Tensor&) const = default;
};

struct Graph {
  // The canonical text, which parses to this graph for the same problem. Empty for `D = acc`.
  std::string text;
  Precision precision = Precision::kCoarse;
  Pairing pairing = Pairing::kNone;
  int partner = 0;  // The distance from a column to its partner. Zero if the text reads none.
  int phases = 1;
  bool grouped = false;  // A batch is a group of rows.
  // No two are equal, and each is used.
  std::vector<Node> nodes = {{.op = Op::kAcc}};
  // D, then the others as the statements first read or assign them.
  std::vector<Tensor> tensors = {{.name = "D", .port = {.type = DType::kBF16}, .node = 0}};

  bool is_plain() const { return text.empty() && tensors.size() == 1; }
  DType real() const { return precision == Precision::kDouble ? DType::kF64 : DType::kF32; }
  bool Uses(Op op) const;
  bool HasRowSums() const;
  // Whether an input is needed before the last phase.
  bool ReadsEarly(int tensor) const;
  bool operator==(const Graph&) const = default;
};

// What an epilogue takes from the rest of its problem.
struct Context {
  DType operand_type = DType::kBF16;  // For a narrow one, the type that D usually has.
  std::optional<DType> d_type;        // If given, a `D: T` in the text must agree.
  bool d_column_major = false;

  bool operator==(const Context&) const = default;
};

// Takes a text, a preset's name, or nothing for `D = acc`. An error is one line, with the line and
// column of the mistake and a hint.
absl::StatusOr<Graph> Parse(absl::string_view text, const Context& context = {});

// The ports of the generated struct, in its order; see kernels/device/epilogue/epilogue.cuh.
// Families budget shared memory and registers by them.
struct PortTables {
  std::vector<Port> scalars;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> reductions;
};

PortTables PortsOf(const Graph& graph);

}  // namespace hone::epilogue
