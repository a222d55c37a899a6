#include "kernels/epilogue/parser.h"

#include <bit>
#include <charconv>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "kernels/epilogue/spelling.h"
#include "kernels/problem/dtype.h"
#include "support/text.h"

namespace hone::epilogue {
namespace {

using Kind = Token::Kind;

Reducer ReducerNamed(absl::string_view name) {
  for (const Reducer reducer : {Reducer::kSum, Reducer::kMax, Reducer::kMin, Reducer::kProd}) {
    if (Name(reducer) == name) return reducer;
  }
  return Reducer::kNone;
}

const Spelling* FindSpelling(absl::string_view text, Binding binding) {
  for (const Spelling& spelling : Spellings()) {
    if (spelling.text == text && spelling.binding == binding) return &spelling;
  }
  return nullptr;
}

absl::Status MisplacedReduction(const Token& name) {
  const bool has_twin = name.text == "max" || name.text == "min";
  return ErrorAt(
      name, name.text, " is a reduction, which takes a whole statement, as in r[m] = ", name.text,
      "(acc)", has_twin ? absl::StrCat("; for two values, write ", name.text, "imum(a, b)") : "");
}

absl::Status UnknownFunction(const Token& name) {
  if (ReducerNamed(name.text) != Reducer::kNone) return MisplacedReduction(name);
  std::vector<absl::string_view> names;
  for (const Spelling& spelling : Spellings()) {
    if (spelling.binding == kAtom) names.push_back(spelling.text);
  }
  names.insert(names.end(), {"sum", "max", "min", "prod"});
  const absl::string_view closest = Closest(name.text, names);
  return ErrorAt(name, "unknown function ", Quoted(name.text), "; ",
                 closest.empty() ? absl::StrCat("there are ", absl::StrJoin(names, " "))
                                 : absl::StrCat("did you mean ", closest, "?"));
}

absl::Status MisplacedBlocksOfK(const Reference& reference) {
  return ErrorAt(reference.name, "blocks of k can only be added up as they are; write sum(",
                 reference.name.text, Indices(*reference.indices, /*is_output=*/false), ")");
}

// Whether an expression is a bare `n`.
bool IsColumn(std::span<const Term> terms) {
  const Reference& reference = terms[0].reference;
  return terms.size() == 1 && reference.name.text == "n" && !reference.indices &&
         reference.period == 0;
}

// Recursive descent, no deeper than kMaxDepth.
class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  absl::StatusOr<Syntax> Run() {
    Syntax syntax;
    for (; next_ + 1 < tokens_.size(); ++next_) {
      HONE_RETURN_IF_ERROR(ParseStatement(syntax.emplace_back()));
      if (Peek().kind != Kind::kEnd) return Expected("an operator, or the end of the statement");
    }
    return syntax;
  }

 private:
  const Token& Peek() const { return tokens_[next_]; }
  bool AtCall() const { return Peek().kind == Kind::kName && tokens_[next_ + 1].text == "("; }

  // Whether a `sum(` is followed by a name with a k among its indices.
  bool AtRowSum() const {
    if (!AtCall() || Peek().text != "sum" || tokens_[next_ + 2].kind != Kind::kName ||
        tokens_[next_ + 3].text != "[") {
      return false;
    }
    for (size_t i = next_ + 4; tokens_[i].kind != Kind::kEnd && tokens_[i].text != "]"; ++i) {
      if (tokens_[i].text == "k") return true;
    }
    return false;
  }

  bool Accept(absl::string_view text) {
    if (Peek().text != text) return false;
    ++next_;
    return true;
  }

  absl::Status Expected(absl::string_view what) const {
    return ErrorAt(
        Peek(), "expected ", what, ", but ",
        Peek().kind == Kind::kEnd ? "the statement ends" : "found " + Quoted(Peek().text));
  }

  absl::Status Expect(absl::string_view text) {
    return Accept(text) ? absl::OkStatus() : Expected(Quoted(text));
  }

  absl::Status ParseStatement(Statement& statement) {
    if (Peek().kind != Kind::kName || AtCall()) return Expected("an assignment, as in D = acc");
    HONE_ASSIGN_OR_RETURN(statement.target, ParseReference());
    if (Accept(":")) {
      if (Peek().kind != Kind::kName) return Expected("a type, such as f32");
      const absl::StatusOr<DType> type = ParseOutputType(Peek().text);
      if (!type.ok()) return ErrorAt(Peek(), type.status().message());
      statement.type = *type;
      ++next_;
      if (Peek().kind == Kind::kEnd) return absl::OkStatus();
    }
    if (!Accept("=")) return Expected("\"=\", as in D = acc");
    const Token first = Peek();
    if (AtCall() && !AtRowSum()) statement.reducer = ReducerNamed(first.text);
    if (statement.reducer == Reducer::kNone) return ParseBinary(kComparison, 0, statement.terms);
    next_ += 2;
    HONE_RETURN_IF_ERROR(ParseBinary(kComparison, 0, statement.terms));
    if (Peek().text == ",") return MisplacedReduction(first);
    HONE_RETURN_IF_ERROR(Expect(")"));
    return Peek().kind == Kind::kEnd ? absl::OkStatus() : MisplacedReduction(first);
  }

  absl::Status ParseBinary(Binding binding, int depth, std::vector<Term>& terms) {
    if (binding == kPrefix) return ParseOperand(depth, terms);
    const auto tighter = static_cast<Binding>(binding + 1);
    const size_t first = terms.size();
    HONE_RETURN_IF_ERROR(ParseBinary(tighter, depth, terms));
    if (binding == kProduct && Peek().text == "%" && IsColumn(std::span(terms).subspan(first))) {
      ++next_;
      HONE_ASSIGN_OR_RETURN(terms.back().reference.period, ParsePeriod());
    }
    for (int count = 0; const Spelling* spelling = FindSpelling(Peek().text, binding); ++count) {
      if (binding == kComparison && count > 0) {
        return ErrorAt(Peek(), "comparisons do not chain; multiply them, as in (0 < x) * (x < 6)");
      }
      const Token symbol = tokens_[next_++];
      HONE_RETURN_IF_ERROR(ParseBinary(tighter, depth, terms));
      terms.push_back({spelling->op, {symbol}});
    }
    if (Peek().text != "%") return absl::OkStatus();
    return ErrorAt(Peek(), "% takes n alone and a width, as in n % 128 or 2 * (n % 128)");
  }

  absl::Status ParseOperand(int depth, std::vector<Term>& terms) {
    const Token first = Peek();
    if (depth > kMaxDepth) {
      return ErrorAt(first, "this is nested too deeply; the limit is ", kMaxDepth,
                     " levels, so name a part of it");
    }
    if (Accept("+")) return ParseOperand(depth + 1, terms);
    if (Accept("-")) {
      HONE_RETURN_IF_ERROR(ParseOperand(depth + 1, terms));
      terms.push_back({Op::kNegate, {first}});
      return absl::OkStatus();
    }
    if (Accept("(")) {
      HONE_RETURN_IF_ERROR(ParseBinary(kComparison, depth + 1, terms));
      return Expect(")");
    }
    if (AtRowSum()) return ParseRowSum(terms);
    if (AtCall()) return ParseCall(depth, terms);
    if (first.kind == Kind::kNumber) return ParseNumber(terms);
    if (first.kind != Kind::kName) return Expected("a value");
    HONE_ASSIGN_OR_RETURN(const Reference reference, ParseReference());
    if (reference.indices && reference.indices->IsRowSum()) return MisplacedBlocksOfK(reference);
    terms.push_back({Op::kInput, reference});
    return absl::OkStatus();
  }

  absl::Status ParseRowSum(std::vector<Term>& terms) {
    next_ += 2;
    HONE_ASSIGN_OR_RETURN(const Reference reference, ParseReference());
    terms.push_back({Op::kInput, reference});
    return Accept(")") ? absl::OkStatus() : MisplacedBlocksOfK(reference);
  }

  absl::Status ParseNumber(std::vector<Term>& terms) {
    const Token token = tokens_[next_++];
    double value = 0;
    const auto [end, error] = std::from_chars(token.text.begin(), token.text.end(), value);
    if (end != token.text.end()) {
      return ErrorAt(token, Quoted(token.text), " is not a number; write one like 2, 0.5 or 1e-6");
    }
    if (error != std::errc()) return ErrorAt(token, Quoted(token.text), " is out of range");
    terms.push_back({Op::kConstant, {token}, value});
    return absl::OkStatus();
  }

  absl::Status ParseCall(int depth, std::vector<Term>& terms) {
    const Token name = Peek();
    const Spelling* spelling = FindSpelling(name.text, kAtom);
    if (spelling == nullptr) return UnknownFunction(name);
    next_ += 2;
    int count = 0;
    do {
      HONE_RETURN_IF_ERROR(ParseBinary(kComparison, depth + 1, terms));
      ++count;
    } while (Accept(","));
    HONE_RETURN_IF_ERROR(Expect(")"));
    const int wanted = InputCount(spelling->op);
    if (count != wanted) {
      return ErrorAt(name, name.text, " takes ", wanted, wanted == 1 ? " value" : " values",
                     ", not ", count);
    }
    terms.push_back({spelling->op, {name}});
    return absl::OkStatus();
  }

  absl::StatusOr<Reference> ParseReference() {
    Reference reference = {tokens_[next_++]};
    if (Accept(".")) HONE_RETURN_IF_ERROR(ParsePart(reference));
    if (Accept("[")) {
      HONE_ASSIGN_OR_RETURN(reference.indices, ParseIndices(reference.name));
    }
    return reference;
  }

  absl::Status ParsePart(Reference& reference) {
    for (const Pairing pairing : {Pairing::kHalves, Pairing::kAlternate}) {
      for (const Part part : {Part::kFirst, Part::kSecond}) {
        if (!Accept(Name(pairing, part))) continue;
        reference.pairing = pairing;
        reference.part = part;
        return absl::OkStatus();
      }
    }
    return Expected("lo, hi, even or odd");
  }

  absl::StatusOr<Port> ParseIndices(const Token& name) {
    Port port;
    std::string letters;
    while (!Accept("]")) {
      if (!letters.empty() && !Accept(",")) return Expected("\",\" or \"]\"");
      const absl::string_view index = Peek().text;
      if (!Accept("b") && !Accept("m") && !Accept("n") && !Accept("k"))
        return Expected("an index: b, m, n or k");
      letters += index[0];
      HONE_RETURN_IF_ERROR(ParseAfterIndex(index, port));
    }
    port.per_batch = letters.starts_with('b');
    if (port.per_batch) letters.erase(0, 1);
    port.column_major = letters == "nm";
    const bool blocks = port.block_columns > 1;
    if (letters == "mn" || letters == "nm") {
      port.shape = blocks ? Shape::kBlocks : Shape::kMatrix;
    } else if (letters == "mk") {
      port.shape = Shape::kPerRow;
    } else if (!blocks && (letters.empty() || letters == "m" || letters == "n")) {
      port.shape = letters.empty()  ? Shape::kScalar
                   : letters == "m" ? Shape::kPerRow
                                    : Shape::kPerColumn;
    } else {
      return ErrorAt(name, name.text,
                     " cannot have these indices; write [], [m], [n], [m,n], [n,m], "
                     "[m,n/128] or [m,k/128], with a b first for one in each batch");
    }
    return port;
  }

  absl::Status ParseAfterIndex(absl::string_view index, Port& port) {
    if (index == "k") {
      if (!Accept("/")) return Expected("the width of k's blocks, as in s[m,k/128]");
      HONE_ASSIGN_OR_RETURN(port.block_depth, ParseBlockWidth());
    } else if (index != "n") {
      if (Peek().text == "/") return ErrorAt(Peek(), "only n and k have blocks, as in s[m,n/128]");
      if (Peek().text == "^" || Peek().text == "%")
        return ErrorAt(Peek(), "only n takes ", Peek().text, ", as in gain[n^64%128]");
    } else if (Accept("/")) {
      HONE_ASSIGN_OR_RETURN(port.block_columns, ParseBlockWidth());
    } else {
      if (Accept("^")) {
        HONE_ASSIGN_OR_RETURN(port.partner,
                              ParsePowerOfTwo("a partner's distance", 1, kMaxPartner));
      }
      if (Accept("%")) {
        HONE_ASSIGN_OR_RETURN(port.period, ParsePeriod());
      }
      if (Peek().text == "^")
        return ErrorAt(Peek(), "^ comes once and first, as in gain[n^64%128]");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<int> ParseBlockWidth() {
    return ParsePowerOfTwo("a block's width", 2, kMaxBlockColumns);
  }

  absl::StatusOr<int> ParsePowerOfTwo(absl::string_view what, int least, int most) {
    int value = 0;
    if (!absl::SimpleAtoi(Peek().text, &value) || value < least || value > most ||
        !std::has_single_bit(static_cast<unsigned>(value))) {
      return Expected(absl::StrCat(what, ", a power of two from ", least, " to ", most));
    }
    ++next_;
    return value;
  }

  absl::StatusOr<int> ParsePeriod() {
    int period = 0;
    if (!absl::SimpleAtoi(Peek().text, &period) || period < 1)
      return Expected("a width after %, a whole number from 1 to 2147483647");
    ++next_;
    return period;
  }

  std::vector<Token> tokens_;  // Only Run() moves past a kEnd, and the last token is one.
  size_t next_ = 0;
};

}  // namespace

absl::StatusOr<Syntax> ParseSyntax(absl::string_view text) {
  HONE_ASSIGN_OR_RETURN(std::vector<Token> tokens, Tokenize(text));
  return Parser(std::move(tokens)).Run();
}

}  // namespace hone::epilogue
