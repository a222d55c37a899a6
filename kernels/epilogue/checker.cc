#include "kernels/epilogue/checker.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "kernels/epilogue/canonical.h"
#include "kernels/epilogue/spelling.h"
#include "support/text.h"

namespace hone::epilogue {
namespace {

std::optional<Op> Builtin(const Reference& reference) {
  const absl::string_view name = reference.name.text;
  if (name == "acc") return Op::kAcc;
  if (reference.indices) return std::nullopt;
  if (name == "alpha") return Op::kAlpha;
  if (name == "beta") return Op::kBeta;
  if (name == "inf") return Op::kConstant;
  return std::nullopt;
}

bool IsD(const Statement& statement) { return statement.target.name.text == "D"; }

// A reference with the spelling of `indices`, for messages.
std::string Written(absl::string_view name, const Port& indices) {
  return absl::StrCat(name, Indices(indices, /*is_output=*/false));
}

// The same for every read of a tensor, also for that of a column's partner.
std::string OwnIndices(Port indices, bool is_output) {
  indices.partner = 0;
  return Indices(indices, is_output);
}

// Such a text cannot read the column's index, whose name that is otherwise.
bool HasOwnN(const Syntax& syntax) {
  const auto is_input = [](const Term& term) {
    return term.reference.name.text == "n" && term.reference.indices;
  };
  return std::ranges::any_of(syntax, [&](const Statement& statement) {
    return statement.target.name.text == "n" || std::ranges::any_of(statement.terms, is_input);
  });
}

absl::Status CheckTensorName(const Token& name) {
  if (name.text != "A" && name.text != "B") return absl::OkStatus();
  return ErrorAt(name, name.text, " is an operand of the product, which is acc; use another name");
}

// What can be said of a statement's left side without the others.
absl::Status CheckTarget(const Statement& statement) {
  const Reference& target = statement.target;
  const Token& name = target.name;
  if (Builtin(target)) return ErrorAt(name, name.text, " is built in; use another name");
  if (target.part != Part::kWhole) {
    return ErrorAt(name, "a part can only be read; write ", name.text, " without it");
  }
  const Port port = target.indices.value_or(Port{});
  if (port.partner > 0) {
    return ErrorAt(name, "a partner can only be read; write ", name.text,
                   OwnIndices(port, /*is_output=*/false));
  }
  if (!statement.terms.empty() && (port.period > 0 || port.IsRowSum())) {
    return ErrorAt(name, Written(name.text, port), " cannot be assigned; only an input has ",
                   port.IsRowSum() ? "blocks of k" : "an index with %");
  }
  if (IsD(statement) && (port.shape != Shape::kMatrix || port.column_major)) {
    return ErrorAt(name, "D is a whole matrix, whose order the layout sets; write D alone");
  }
  if (statement.terms.empty()) {
    if (target.indices || IsD(statement)) return absl::OkStatus();
    return ErrorAt(name, "a declaration needs indices, as in ", name.text,
                   "[n]: ", Name(*statement.type));
  }
  const bool reduces = statement.reducer != Reducer::kNone;
  if (reduces && port.shape == Shape::kMatrix) {
    return ErrorAt(name, Name(statement.reducer), " reduces into [m], [n], [] or [m,n/128]; write ",
                   IsD(statement) ? "r" : name.text, "[m] = ", Name(statement.reducer), "(...)");
  }
  if (!reduces && port.shape != Shape::kMatrix) {
    return ErrorAt(name, Written(name.text, port),
                   " is smaller than D, so it needs a reduction: sum, max, min or prod");
  }
  return absl::OkStatus();
}

class Checker {
 public:
  Checker(const Syntax& syntax, const Context& context) : syntax_(syntax), context_(context) {
    graph_.nodes.clear();
    graph_.tensors[0].port.column_major = context.d_column_major;
    if (context.operand_type == DType::kF64) graph_.precision = Precision::kDouble;
  }

  absl::StatusOr<Graph> Run() {
    for (const Statement& statement : syntax_) HONE_RETURN_IF_ERROR(Declare(statement));
    HONE_RETURN_IF_ERROR(SetTypeOfD());
    if (StoresWholeSums()) graph_.precision = Precision::kDouble;
    for (const Statement& statement : syntax_) {
      if (!statement.terms.empty()) HONE_RETURN_IF_ERROR(Assign(statement));
    }
    if (symbols_["D"].assignment == nullptr) {
      const Token& last = syntax_.back().target.name;
      return ErrorAt(last, "nothing is assigned to D; add a statement such as D = ",
                     syntax_.back().target.indices ? "acc" : last.text);
    }
    for (const Statement& statement : syntax_) HONE_RETURN_IF_ERROR(CheckUsed(statement.target));
    if (partnered_by_ && graph_.pairing != Pairing::kNone) {
      return ErrorAt(*partnered_by_, "a partner does not go with .lo, .hi, .even or .odd");
    }
    SetPhases();
    SetPrecision();
    graph_.text = CanonicalText(syntax_, graph_);
    return std::move(graph_);
  }

 private:
  struct Symbol {
    const Statement* assignment = nullptr;
    const Statement* typed_by = nullptr;
    std::optional<Reference> first;  // Its first mention, which the others must agree with.
    int tensor = -1;
    int node = -1;  // Once it has been assigned.
    bool used = false;
  };

  // Left sides come first, so that a type may be declared anywhere.
  absl::Status Declare(const Statement& statement) {
    HONE_RETURN_IF_ERROR(CheckTarget(statement));
    const Token& name = statement.target.name;
    Symbol& symbol = symbols_[name.text];
    if (!statement.terms.empty()) {
      if (symbol.assignment != nullptr) {
        return ErrorAt(name, name.text, " is assigned twice, first on line ",
                       symbol.assignment->target.name.line,
                       "; give one of the values another name");
      }
      symbol.assignment = &statement;
    }
    if (statement.type) {
      if (symbol.typed_by != nullptr && symbol.typed_by->type != statement.type) {
        return ErrorAt(name, name.text, " is already declared as ", Name(*symbol.typed_by->type),
                       "; give it one type");
      }
      symbol.typed_by = &statement;
    }
    return absl::OkStatus();
  }

  absl::Status SetTypeOfD() {
    DType& type = graph_.tensors[0].port.type;
    type = context_.d_type.value_or(context_.operand_type);
    const Statement* typed_by = symbols_["D"].typed_by;
    if (typed_by == nullptr) return absl::OkStatus();
    if (context_.d_type && context_.d_type != typed_by->type) {
      return ErrorAt(typed_by->target.name, "D is ", Name(*typed_by->type),
                     " here, but the problem's output type is ", Name(type),
                     "; drop one of the two");
    }
    type = *typed_by->type;
    return absl::OkStatus();
  }

  // f64 holds every s32, so that integer sums reach an integer output unrounded.
  bool StoresWholeSums() const {
    const auto stores_s32 = [](const Statement& each) {
      return each.type == DType::kS32 && !each.terms.empty();
    };
    return context_.operand_type == DType::kS32 &&
           (graph_.tensors[0].port.type == DType::kS32 || std::ranges::any_of(syntax_, stores_s32));
  }

  absl::Status Assign(const Statement& statement) {
    std::vector<int> stack;
    for (const Term& term : statement.terms) {
      HONE_ASSIGN_OR_RETURN(const int node, Lower(term, stack));
      stack.push_back(node);
    }
    const Reference& target = statement.target;
    Symbol& symbol = symbols_[target.name.text];
    symbol.node = stack.back();
    if (!target.indices && !IsD(statement)) {
      if (!statement.type) return absl::OkStatus();
      HONE_ASSIGN_OR_RETURN(symbol.node, AddRounding(target.name, symbol.node, *statement.type));
      return absl::OkStatus();
    }
    HONE_RETURN_IF_ERROR(Mention(target, symbol));
    graph_.tensors[symbol.tensor].node = symbol.node;
    return absl::OkStatus();
  }

  // Takes the term's inputs off the stack.
  absl::StatusOr<int> Lower(const Term& term, std::vector<int>& stack) {
    const Token& token = term.reference.name;
    if (term.op == Op::kInput) return Read(term.reference);
    Node node = {.op = term.op, .constant = RoundTo(graph_.real(), term.constant)};
    if (std::isinf(node.constant)) {
      return ErrorAt(token, Quoted(token.text), " is too large for f32; for infinity, write inf");
    }
    for (int i = InputCount(term.op); i-- > 0; stack.pop_back()) node.inputs[i] = stack.back();
    return Add(token, node);
  }

  absl::StatusOr<int> Read(const Reference& reference) {
    const Token& name = reference.name;
    const std::optional<Op> builtin = Builtin(reference);
    if (builtin == Op::kAcc) return ReadAcc(reference);
    if (name.text == "n" && !has_own_n_ && reference.part == Part::kWhole)
      return Add(name, {.op = Op::kColumn, .period = reference.period});
    if (reference.period > 0) {
      return ErrorAt(name,
                     "% takes the column's index, but this text gives n another meaning; "
                     "rename that");
    }
    if (!builtin && !reference.indices && !symbols_.contains(name.text)) return UnknownName(name);
    Symbol& symbol = symbols_[name.text];
    const bool is_input = !builtin && symbol.assignment == nullptr && name.text != "D";
    if (reference.part != Part::kWhole &&
        !(is_input && reference.indices.value_or(Port{}).HasColumns())) {
      return ErrorAt(name, name.text, " has no parts; only acc and inputs with an n have");
    }
    if (reference.partner() > 0 && !(is_input && reference.indices->shape == Shape::kPerColumn)) {
      return ErrorAt(name, name.text, " has no partner; only acc and inputs with indices [n] have");
    }
    symbol.used = true;
    if (is_input) return ReadInput(reference, symbol);
    if (!builtin) return ReadAssigned(reference, symbol);
    if (symbol.tensor >= 0 || symbol.typed_by != nullptr || symbol.assignment != nullptr) {
      return BuiltinAndTensor(name);
    }
    symbol.first = reference;
    return Add(name, {.op = *builtin, .constant = builtin == Op::kConstant ? kInfinity : 0});
  }

  absl::StatusOr<int> ReadAcc(const Reference& reference) {
    if (reference.indices && (reference.partner() == 0 ||
                              OwnIndices(*reference.indices, /*is_output=*/false) != "[n]")) {
      return ErrorAt(reference.name,
                     "acc takes no indices but a partner's; write acc alone, or as in acc[n^64]");
    }
    HONE_RETURN_IF_ERROR(NotePairing(reference));
    HONE_RETURN_IF_ERROR(NotePartner(reference));
    return Add(reference.name,
               {.op = Op::kAcc, .part = reference.part, .partner = reference.partner()});
  }

  absl::StatusOr<int> ReadInput(const Reference& reference, Symbol& symbol) {
    const Token& name = reference.name;
    if (!reference.indices) {
      if (!symbol.first && symbol.typed_by == nullptr) return UnknownName(name);
      const Reference& known = symbol.first ? *symbol.first : symbol.typed_by->target;
      return ErrorAt(name, name.text, " needs its indices; write ",
                     Written(name.text, *known.indices));
    }
    if (reference.indices->shape == Shape::kBlocks) {
      return ErrorAt(name, "only a reduction has blocks; assign ", name.text, " first, as in ",
                     Written(name.text, *reference.indices), " = max(abs(acc))");
    }
    if (reference.part != Part::kWhole) HONE_RETURN_IF_ERROR(NotePairing(reference));
    HONE_RETURN_IF_ERROR(Mention(reference, symbol));
    HONE_RETURN_IF_ERROR(NotePartner(reference));
    return Add(name, {.op = Op::kInput,
                      .part = reference.part,
                      .tensor = symbol.tensor,
                      .partner = reference.partner()});
  }

  absl::StatusOr<int> ReadAssigned(const Reference& reference, Symbol& symbol) {
    const Token& name = reference.name;
    if (symbol.node < 0) {
      return ErrorAt(name, name.text, " is read before it is assigned; ",
                     name.text == "D" ? "for what D held before, read C[m,n], which may alias it"
                                      : "assign it first, or give the input another name");
    }
    if (symbol.tensor < 0) {
      if (!reference.indices) return symbol.node;
      return ErrorAt(name, name.text, " is a temporary; write it without indices");
    }
    HONE_RETURN_IF_ERROR(Mention(reference, symbol));
    const Port& port = graph_.tensors[symbol.tensor].port;
    if (port.shape == Shape::kMatrix) return AddRounding(name, symbol.node, port.type);
    if (port.shape == Shape::kBlocks) return Add(name, {.op = Op::kBlock, .tensor = symbol.tensor});
    return ErrorAt(name, name.text,
                   " is not known until the whole product is; only a reduction of "
                   "blocks, such as ",
                   name.text, "[m,n/128], can be read");
  }

  absl::Status UnknownName(const Token& name) const {
    std::vector<absl::string_view> known = {"acc", "alpha", "beta"};
    for (const auto& [each, symbol] : symbols_) {
      if (symbol.node >= 0) known.push_back(each);
    }
    const absl::string_view closest = Closest(name.text, known);
    return ErrorAt(name, "unknown name ", Quoted(name.text), "; ",
                   closest.empty() ? "" : absl::StrCat("did you mean ", closest, "? Else, "),
                   absl::StrCat("an input needs indices: ", name.text, "[n], ", name.text, "[m], ",
                                name.text, "[m,n] or ", name.text, "[]"));
  }

  static absl::Status BuiltinAndTensor(const Token& name) {
    return ErrorAt(name, name.text, " is both the built-in value and a tensor; rename the tensor");
  }

  absl::Status NotePairing(const Reference& reference) {
    if (!paired_by_) paired_by_ = reference;
    graph_.pairing = paired_by_->pairing;
    if (reference.pairing == graph_.pairing) return absl::OkStatus();
    const auto spelled = [](const Reference& each) {
      const absl::string_view part = Name(each.pairing, each.part);
      return absl::StrCat(each.name.text, part.empty() ? "" : ".", part);
    };
    return ErrorAt(reference.name, spelled(reference), " does not go with ", spelled(*paired_by_),
                   "; read acc whole, or by .lo and .hi, or by .even and .odd");
  }

  absl::Status NotePartner(const Reference& reference) {
    if (reference.partner() == 0 || reference.partner() == graph_.partner) return absl::OkStatus();
    if (partnered_by_) {
      return ErrorAt(reference.name, "n^", reference.partner(), " does not go with n^",
                     graph_.partner, " on line ", partnered_by_->line,
                     "; a text has one distance between partners");
    }
    partnered_by_ = reference.name;
    graph_.partner = reference.partner();
    return absl::OkStatus();
  }

  // The first mention of a tensor adds it to the graph.
  absl::Status Mention(const Reference& reference, Symbol& symbol) {
    if (symbol.tensor < 0) {
      if (symbol.first) return BuiltinAndTensor(reference.name);
      HONE_RETURN_IF_ERROR(AddTensor(reference, symbol));
    }
    if (graph_.tensors[symbol.tensor].full_width != (reference.part != Part::kWhole)) {
      return ErrorAt(reference.name, reference.name.text,
                     " is read both whole and in parts; give every read of it a part, or none");
    }
    return CheckIndices(reference, symbol);
  }

  absl::Status AddTensor(const Reference& reference, Symbol& symbol) {
    const Token& name = reference.name;
    HONE_RETURN_IF_ERROR(CheckTensorName(name));
    symbol.first = reference;
    symbol.tensor = name.text == "D" ? 0 : static_cast<int>(graph_.tensors.size());
    if (symbol.tensor == 0) return absl::OkStatus();
    if (symbol.tensor == kMaxTensors) {
      return ErrorAt(name, "there are too many tensors; the limit is ", kMaxTensors - 1,
                     " besides D");
    }
    Port port = *reference.indices;
    port.tensor = symbol.tensor;
    port.partner = 0;
    port.per_batch |=
        port.shape == Shape::kMatrix || port.IsRowSum() || symbol.assignment != nullptr;
    if (symbol.assignment != nullptr) port.reducer = symbol.assignment->reducer;
    port.type = symbol.typed_by != nullptr ? *symbol.typed_by->type : DefaultType(graph_, port);
    graph_.tensors.push_back({std::string(name.text), port, reference.part != Part::kWhole});
    return absl::OkStatus();
  }

  static absl::Status CheckIndices(const Reference& reference, const Symbol& symbol) {
    if (!reference.indices) return absl::OkStatus();
    const Token& name = reference.name;
    const Port first = symbol.first->indices.value_or(Port{});
    const bool is_output = symbol.assignment != nullptr;
    if (OwnIndices(*reference.indices, is_output) == OwnIndices(first, is_output))
      return absl::OkStatus();
    return ErrorAt(name, Written(name.text, *reference.indices), " disagrees with ",
                   Written(name.text, first), " on line ", symbol.first->name.line,
                   "; give a tensor the same indices everywhere");
  }

  absl::Status CheckUsed(const Reference& target) {
    const Token& name = target.name;
    const Symbol& symbol = symbols_[name.text];
    if (symbol.tensor >= 0) return CheckIndices(target, symbol);
    if (target.indices) {
      return ErrorAt(name, Written(name.text, *target.indices),
                     " is declared, but never read; remove the declaration");
    }
    if (symbol.used) return absl::OkStatus();
    return ErrorAt(name, name.text, " is never read; remove it, or store it as ", name.text,
                   "[m,n]");
  }

  absl::StatusOr<int> AddRounding(const Token& at, int node, DType type) {
    if (type == DType::kF64 || type == graph_.real()) return node;
    return Add(at, {.op = Op::kRound, .type = type, .inputs = {node}});
  }

  absl::StatusOr<int> Add(const Token& at, const Node& node) {
    const auto index = std::ranges::find(graph_.nodes, node) - graph_.nodes.begin();
    if (index == kMaxNodes) {
      return ErrorAt(at, "there are too many operations; the limit is ", kMaxNodes);
    }
    if (index == std::ssize(graph_.nodes)) graph_.nodes.push_back(node);
    return static_cast<int>(index);
  }

  // A block reduction that is read gets the earliest phase that it can; all else gets the last.
  void SetPhases() {
    std::vector<int> phases;
    std::map<int, int> early;  // By tensor.
    for (const Node& node : graph_.nodes) {
      int phase = 0;
      for (int i = 0; i < InputCount(node.op); ++i) phase = std::max(phase, phases[node.inputs[i]]);
      if (node.op == Op::kBlock) {
        early[node.tensor] = phases[graph_.tensors[node.tensor].node];
        phase = early[node.tensor] + 1;
      }
      phases.push_back(phase);
    }
    graph_.phases = std::ranges::max(phases) + 1;
    for (Tensor& tensor : graph_.tensors) {
      if (tensor.is_output()) tensor.port.phase = graph_.phases - 1;
    }
    for (const auto& [tensor, phase] : early) graph_.tensors[tensor].port.phase = phase;
  }

  void SetPrecision() {
    const auto is_wide = [](const Tensor& tensor) {
      return tensor.is_output() && !tensor.is_reduction() && SizeBytes(tensor.port.type) > 2;
    };
    if (graph_.precision == Precision::kCoarse &&
        (SizeBytes(context_.operand_type) > 2 || std::ranges::any_of(graph_.tensors, is_wide))) {
      graph_.precision = Precision::kSingle;
    }
  }

  const Syntax& syntax_;
  const Context& context_;
  const bool has_own_n_ = HasOwnN(syntax_);
  Graph graph_;
  std::map<absl::string_view, Symbol> symbols_;
  std::optional<Reference> paired_by_;  // The first read of acc, or of a part.
  std::optional<Token> partnered_by_;   // The first read of a partner.
};

}  // namespace

absl::StatusOr<Graph> Check(const Syntax& syntax, const Context& context) {
  if (syntax.empty()) return Parse("D = acc", context);
  return Checker(syntax, context).Run();
}

DType DefaultType(const Graph& graph, const Port& port) {
  const DType d = graph.tensors[0].port.type;
  if (port.shape == Shape::kScalar || port.reducer != Reducer::kNone || port.IsRowSum())
    return d == DType::kF64 ? d : DType::kF32;
  return SizeBytes(d) < 2 ? DType::kBF16 : d;
}

}  // namespace hone::epilogue
