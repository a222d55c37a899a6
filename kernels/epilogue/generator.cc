#include "kernels/epilogue/generator.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/epilogue/spelling.h"

namespace hone::epilogue {
namespace {

// In the order of their enums.
constexpr absl::string_view kPrecisions[] = {"kCoarse", "kSingle", "kDouble"};
constexpr absl::string_view kPairings[] = {"kNone", "kHalves", "kAlternate"};
constexpr absl::string_view kParts[] = {"kWhole", "kFirst", "kSecond"};
constexpr absl::string_view kShapes[] = {"kScalar", "kPerRow", "kPerColumn", "kMatrix", "kBlocks"};
constexpr absl::string_view kReducers[] = {"kNone", "kSum", "kMax", "kMin", "kProd"};
constexpr absl::string_view kRowMaps[] = {"kNone", "kOfA", "kOfD"};

template <typename Enum>
absl::string_view Enumerator(std::span<const absl::string_view> names, Enum value) {
  return names[static_cast<size_t>(value)];
}

std::string PortSource(const Port& port) {
  std::string text = absl::StrCat("{.tensor = ", port.tensor, ", .type = DType::k",
                                  absl::AsciiStrToUpper(Name(port.type)),
                                  ", .shape = Shape::", Enumerator(kShapes, port.shape));
  if (port.column_major) text += ", .column_major = true";
  if (!port.per_batch) text += ", .per_batch = false";
  if (port.part != Part::kWhole) {
    absl::StrAppend(&text, ", .part = Part::", Enumerator(kParts, port.part));
  }
  if (port.reducer != Reducer::kNone) {
    absl::StrAppend(&text, ", .reducer = Reducer::", Enumerator(kReducers, port.reducer));
  }
  if (port.block_columns > 1) absl::StrAppend(&text, ", .block_columns = ", port.block_columns);
  if (port.phase > 0) absl::StrAppend(&text, ", .phase = ", port.phase);
  if (port.row_map != RowMap::kNone) {
    absl::StrAppend(&text, ", .row_map = RowMap::", Enumerator(kRowMaps, port.row_map));
  }
  if (port.partner > 0) absl::StrAppend(&text, ", .partner = ", port.partner);
  if (port.period > 0) absl::StrAppend(&text, ", .period = ", port.period);
  if (port.IsRowSum()) absl::StrAppend(&text, ", .block_depth = ", port.block_depth);
  return text + "}";
}

std::string TableSource(absl::string_view name, const std::vector<Port>& ports) {
  std::string text = absl::StrCat("  static constexpr Ports<", ports.size(), "> ", name, " = {");
  if (ports.empty()) return text + "};\n";
  text += "{\n";
  for (const Port& port : ports) absl::StrAppend(&text, "      ", PortSource(port), ",\n");
  return text + "  }};\n";
}

size_t IndexOf(const std::vector<Port>& ports, int tensor) {
  return std::ranges::find(ports, tensor, &Port::tensor) - ports.begin();
}

size_t IndexOfRead(const std::vector<Port>& inputs, const Node& read) {
  const auto matches = [&read](const Port& port) {
    return port.tensor == read.tensor && port.part == read.part && port.partner == read.partner;
  };
  return std::ranges::find_if(inputs, matches) - inputs.begin();
}

class Generator {
 public:
  explicit Generator(const Graph& graph) : graph_(graph), ports_(PortsOf(graph)) {
    for (const Node& node : graph.nodes) {
      const bool uniform = IsUniform(node);
      uniform_.push_back(uniform);
      if (InputCount(node.op) == 0) {
        values_.push_back(Leaf(node));
      } else {
        values_.push_back(uniform ? absl::StrCat("in.derived[", derived_count_++, "]")
                                  : absl::StrCat("v", values_.size()));
      }
    }
  }

  std::string Source(absl::string_view scope) const {
    std::string text = absl::StrFormat(
        "#include \"kernels/device/epilogue/epilogue.cuh\"\n\n"
        "namespace %s {\n\n"
        "struct Epilogue {\n"
        "  using Math = Operators<Precision::%s>;\n"
        "  using Real = Math::Real;\n"
        "  static constexpr Pairing kPairing = Pairing::%s;\n"
        "  static constexpr int kPartner = %d;\n"
        "  static constexpr int kTensors = %d;\n"
        "  static constexpr int kPhases = %d;\n"
        "  static constexpr bool kGrouped = %s;\n",
        scope, Enumerator(kPrecisions, graph_.precision), Enumerator(kPairings, graph_.pairing),
        graph_.partner, graph_.tensors.size(), graph_.phases, graph_.grouped ? "true" : "false");
    absl::StrAppend(&text, TableSource("kScalars", ports_.scalars),
                    TableSource("kInputs", ports_.inputs), TableSource("kOutputs", ports_.outputs),
                    TableSource("kReductions", ports_.reductions));
    absl::StrAppendFormat(&text,
                          "  using Arguments = EpilogueArguments<Real, %d, %d, %d, %d>;\n"
                          "  using Results = EpilogueResults<Real, %d, %d>;\n\n",
                          ports_.scalars.size(), derived_count_, ports_.inputs.size(),
                          ports_.reductions.size(), ports_.outputs.size(),
                          ports_.reductions.size());
    return absl::StrCat(text, PrepareSource(), "\n", ApplySource(), "};\n\n}  // namespace ", scope,
                        "\n");
  }

 private:
  int NodeCount() const { return static_cast<int>(graph_.nodes.size()); }

  // Whether it is the same for every element of a batch.
  bool IsUniform(const Node& node) const {
    if (node.op == Op::kAcc || node.op == Op::kColumn || node.op == Op::kBlock) return false;
    if (node.op == Op::kInput) return graph_.tensors[node.tensor].port.shape == Shape::kScalar;
    return std::all_of(node.inputs, node.inputs + InputCount(node.op),
                       [this](int input) { return uniform_[input]; });
  }

  std::string Leaf(const Node& node) const {
    switch (node.op) {
      case Op::kAlpha:
        return "in.alpha";
      case Op::kBeta:
        return "in.beta";
      case Op::kAcc:
        return node.part == Part::kSecond || node.partner > 0 ? "in.acc[1]" : "in.acc[0]";
      case Op::kColumn:
        return node.period == 0 ? "Real(in.column)"
                                : absl::StrCat("Real(in.column % ", node.period, "U)");
      case Op::kInput:
        if (IsUniform(node))
          return absl::StrCat("in.scalars[", IndexOf(ports_.scalars, node.tensor), "]");
        return absl::StrCat("in.inputs[", IndexOfRead(ports_.inputs, node), "]");
      case Op::kBlock:
        return absl::StrCat("Round<", SourceName(graph_.tensors[node.tensor].port.type),
                            ">(in.blocks[", IndexOf(ports_.reductions, node.tensor), "])");
      default:
        if (std::isinf(node.constant)) return "kRealInfinity<Real>";
        return absl::StrFormat("Real(%#.17g)", node.constant);
    }
  }

  std::string Operation(const Node& node) const {
    std::vector<absl::string_view> inputs;
    for (int i = 0; i < InputCount(node.op); ++i) inputs.push_back(values_[node.inputs[i]]);
    if (node.op == Op::kRound)
      return absl::StrCat("Round<", SourceName(node.type), ">(", inputs[0], ")");
    if (node.op == Op::kWhere)
      return absl::StrCat(inputs[0], " != 0 ? ", inputs[1], " : ", inputs[2]);
    const Spelling& spelling = SpellingOf(node.op);
    if (!spelling.function.empty()) {
      return absl::StrCat("Math::", spelling.function, "(", absl::StrJoin(inputs, ", "), ")");
    }
    if (spelling.binding == kPrefix) return absl::StrCat(spelling.text, inputs[0]);
    return absl::StrCat(inputs[0], " ", spelling.text, " ", inputs[1],
                        spelling.binding == kComparison ? " ? Real(1) : Real(0)" : "");
  }

  // Defines `needsI` for each node that varies: whether an output depends on it, for these scalars.
  std::string NeedsSource() const {
    std::vector<std::vector<std::string>> reasons(NodeCount());
    for (const Tensor& tensor : graph_.tensors) {
      if (tensor.is_output()) reasons[tensor.node].emplace_back("true");
    }
    std::string text;
    for (int i = NodeCount(); i-- > 0;) {
      if (uniform_[i]) continue;
      absl::StrAppend(&text, "    [[maybe_unused]] const bool needs", i, " = ",
                      absl::StrJoin(reasons[i], " || "), ";\n");
      const Node& node = graph_.nodes[i];
      const bool chooses = node.op == Op::kWhere && uniform_[node.inputs[0]];
      for (int j = 0; j < InputCount(node.op); ++j) {
        reasons[node.inputs[j]].push_back(chooses ? absl::StrCat("(needs", i, " && ",
                                                                 values_[node.inputs[0]],
                                                                 j == 1 ? " != 0)" : " == 0)")
                                                  : absl::StrCat("needs", i));
      }
    }
    return text;
  }

  std::string PrepareSource() const {
    std::string text = "  HONE_INLINE static U32 Prepare([[maybe_unused]] Arguments& in) {\n";
    std::string mask = "0U";
    bool chooses = false;
    for (int i = 0; i < NodeCount(); ++i) {
      const Node& node = graph_.nodes[i];
      chooses |= node.op == Op::kWhere && uniform_[node.inputs[0]];
      if (uniform_[i] && InputCount(node.op) > 0) {
        absl::StrAppend(&text, "    ", values_[i], " = ", Operation(node), ";\n");
      } else if (!uniform_[i] && node.op == Op::kInput) {
        absl::StrAppend(&mask, " | U32{needs", i, "} << ", IndexOfRead(ports_.inputs, node));
      }
    }
    return absl::StrCat(text, chooses ? NeedsSource() : "", "    return ", chooses ? mask : "~0U",
                        ";\n  }\n");
  }

  std::string PhaseSource(int phase) const {
    std::vector<bool> live(NodeCount());
    std::string results;
    for (const auto& [field, ports] :
         {std::pair("outputs", &ports_.outputs), std::pair("terms", &ports_.reductions)}) {
      for (const Port& port : *ports) {
        if (port.phase != phase) continue;
        const int node = graph_.tensors[port.tensor].node;
        live[node] = true;
        absl::StrAppend(&results, "      out.", field, "[", IndexOf(*ports, port.tensor),
                        "] = ", values_[node], ";\n");
      }
    }
    for (int i = NodeCount(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      if (!live[i] || uniform_[i] || InputCount(node.op) == 0) continue;
      for (int j = 0; j < InputCount(node.op); ++j) live[node.inputs[j]] = true;
      results.insert(0,
                     absl::StrCat("      const Real ", values_[i], " = ", Operation(node), ";\n"));
    }
    return absl::StrCat("    if constexpr (phase == ", phase, ") {\n", results, "    }\n");
  }

  std::string ApplySource() const {
    std::string text =
        "  template <int phase>\n"
        "  HONE_INLINE static Results Apply([[maybe_unused]] const Arguments& in) {\n"
        "    Results out = {};\n";
    for (int phase = 0; phase < graph_.phases; ++phase) text += PhaseSource(phase);
    return text + "    return out;\n  }\n";
  }

  const Graph& graph_;
  const PortTables ports_;
  std::vector<bool> uniform_;
  std::vector<std::string> values_;  // How the source names each node's value.
  int derived_count_ = 0;
};

}  // namespace

std::string GenerateSource(const Graph& graph, absl::string_view scope) {
  return Generator(graph).Source(scope);
}

}  // namespace hone::epilogue
