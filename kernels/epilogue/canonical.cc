#include "kernels/epilogue/canonical.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/epilogue/checker.h"
#include "kernels/epilogue/spelling.h"

namespace hone::epilogue {
namespace {

struct Phrase {
  std::string text;
  Binding binding = kAtom;
};

std::string Bound(const Phrase& phrase, int least) {
  return phrase.binding < least ? absl::StrCat("(", phrase.text, ")") : phrase.text;
}

Phrase Applied(const Spelling& spelling, std::span<const Phrase> inputs) {
  const Binding binding = spelling.binding;
  if (binding == kAtom) {
    const auto append = [](std::string* out, const Phrase& input) { *out += input.text; };
    return {absl::StrCat(spelling.text, "(", absl::StrJoin(inputs, ", ", append), ")")};
  }
  if (binding == kPrefix) return {absl::StrCat(spelling.text, Bound(inputs[0], binding)), binding};
  return {absl::StrCat(Bound(inputs[0], binding == kComparison ? binding + 1 : binding), " ",
                       spelling.text, " ", Bound(inputs[1], binding + 1)),
          binding};
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph) {}

  // Empty for an output, and for an input of the default type.
  std::string Declaration(const Tensor& tensor) const {
    const std::string type = tensor.is_output() ? "" : TypeSuffix(tensor);
    return type.empty() ? "" : absl::StrCat(tensor.name, Indices(tensor.port, false), type);
  }

  std::string Assignment(const Statement& statement) {
    std::string value = Expression(statement.terms);
    if (statement.reducer != Reducer::kNone) {
      value = absl::StrCat(Name(statement.reducer), "(", value, ")");
    }
    return absl::StrCat(Target(statement), " = ", value);
  }

 private:
  const Tensor* Find(absl::string_view name) const {
    const auto tensor = std::ranges::find(graph_.tensors, name, &Tensor::name);
    return tensor == graph_.tensors.end() ? nullptr : &*tensor;
  }

  std::string TypeSuffix(const Tensor& tensor) const {
    if (tensor.port.type == DefaultType(graph_, tensor.port)) return "";
    return absl::StrCat(": ", Name(tensor.port.type));
  }

  std::string Target(const Statement& statement) {
    const absl::string_view name = statement.target.name.text;
    if (name == "D") return "D";
    if (const Tensor* tensor = Find(name)) {
      return absl::StrCat(name, Indices(tensor->port, true), TypeSuffix(*tensor));
    }
    std::string& numbered = temporaries_[name];
    do {
      numbered = absl::StrCat("t", ++last_number_);
    } while (Find(numbered) != nullptr);
    return statement.type ? absl::StrCat(numbered, ": ", Name(*statement.type)) : numbered;
  }

  std::string Read(const Reference& reference) const {
    const absl::string_view name = reference.name.text;
    if (const auto found = temporaries_.find(name); found != temporaries_.end())
      return found->second;
    const absl::string_view part = Name(reference.pairing, reference.part);
    const std::string whole = absl::StrCat(name, part.empty() ? "" : ".", part);
    if (const Tensor* tensor = Find(name))
      return tensor->is_output() ? whole : ReadText(whole, tensor->port, reference.partner());
    return reference.partner() > 0 ? AccText(reference.partner()) : whole;
  }

  std::string Expression(const std::vector<Term>& terms) const {
    std::vector<Phrase> stack;
    for (const Term& term : terms) {
      const int count = InputCount(term.op);
      Phrase phrase;
      if (count > 0) {
        phrase = Applied(SpellingOf(term.op), std::span(stack).last(count));
      } else if (term.reference.period > 0) {
        phrase = {ColumnText(term.reference.period), kProduct};
      } else {
        phrase.text = term.op == Op::kConstant ? NumberText(term.constant) : Read(term.reference);
      }
      stack.resize(stack.size() - count);
      stack.push_back(std::move(phrase));
    }
    return stack.back().text;
  }

  const Graph& graph_;
  std::map<absl::string_view, std::string> temporaries_;
  int last_number_ = 0;
};

}  // namespace

std::string CanonicalText(const Syntax& syntax, const Graph& graph) {
  if (graph.tensors.size() == 1 && graph.nodes == Graph().nodes) return "";
  Printer printer(graph);
  std::vector<std::string> lines;
  for (const Tensor& tensor : graph.tensors) lines.push_back(printer.Declaration(tensor));
  std::erase(lines, "");
  for (const Statement& statement : syntax) {
    if (!statement.terms.empty()) lines.push_back(printer.Assignment(statement));
  }
  return absl::StrJoin(lines, "; ");
}

}  // namespace hone::epilogue
