#include "kernels/user/syntax.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

using Kind = Node::Kind;

constexpr size_t kMaxBytes = 64 << 10;
constexpr int kMaxDepth = 64;

// Python's, the loosest first.
enum Precedence { kOr, kAnd, kNot, kComparison, kBitOr, kBitXor, kBitAnd, kShift, kSum, kProduct };

struct Infix {
  absl::string_view token;
  Operator op;
  int precedence;
};

constexpr Infix kInfixes[] = {
    {"or", Operator::kOr, kOr},
    {"and", Operator::kAnd, kAnd},
    {"<", Operator::kLess, kComparison},
    {"<=", Operator::kLessEqual, kComparison},
    {">", Operator::kGreater, kComparison},
    {">=", Operator::kGreaterEqual, kComparison},
    {"==", Operator::kEqual, kComparison},
    {"!=", Operator::kNotEqual, kComparison},
    {"in", Operator::kIn, kComparison},
    {"not", Operator::kNotIn, kComparison},
    {"|", Operator::kBitOr, kBitOr},
    {"^", Operator::kBitXor, kBitXor},
    {"&", Operator::kBitAnd, kBitAnd},
    {"<<", Operator::kShiftLeft, kShift},
    {">>", Operator::kShiftRight, kShift},
    {"+", Operator::kAdd, kSum},
    {"-", Operator::kSubtract, kSum},
    {"*", Operator::kMultiply, kProduct},
    {"/", Operator::kDivide, kProduct},
    {"//", Operator::kFloorDivide, kProduct},
    {"%", Operator::kModulo, kProduct},
};

bool StartsName(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool StartsNumber(char c) { return absl::ascii_isdigit(c) || c == '.'; }
bool IsQuote(char c) { return c == '\'' || c == '"'; }

absl::string_view FirstToken(absl::string_view text) {
  if (text.empty()) return text;
  if (IsQuote(text[0])) return text.substr(0, std::min(text.find(text[0], 1), text.size()) + 1);
  for (const absl::string_view pair :
       {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
    if (absl::StartsWith(text, pair)) return pair;
  }
  if (!StartsName(text[0]) && !StartsNumber(text[0])) return text.substr(0, 1);
  size_t size = 1;
  for (; size < text.size(); ++size) {
    const bool signs_exponent = StartsNumber(text[0]) &&
                                absl::ascii_tolower(text[size - 1]) == 'e' &&
                                (text[size] == '+' || text[size] == '-');
    if (!StartsName(text[size]) && !StartsNumber(text[size]) && !signs_exponent) break;
  }
  return text.substr(0, size);
}

// A list in braces would copy whole trees.
template <typename... Operands>
Node Make(Kind kind, Operands... operands) {
  Node node = {.kind = kind};
  (node.operands.push_back(std::move(operands)), ...);
  return node;
}

Node Binary(Node left, Operator op, Node right) {
  Node node = Make(Kind::kChain, std::move(left), std::move(right));
  node.operators.push_back(op);
  return node;
}

Node Constant(Value value) { return {.constant = std::move(value)}; }

class Parser {
 public:
  explicit Parser(absl::string_view text) : rest_(text) { Advance(); }

  absl::StatusOr<Node> Whole() {
    HONE_ASSIGN_OR_RETURN(Node node, Conditional());
    if (!token_.empty()) return Unexpected("an operator");
    return node;
  }

 private:
  absl::string_view Advance() {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    const absl::string_view taken = std::exchange(token_, FirstToken(rest_));
    rest_.remove_prefix(token_.size());
    return taken;
  }

  bool Take(absl::string_view token) {
    if (token_ != token) return false;
    Advance();
    return true;
  }

  absl::Status Expect(absl::string_view token) {
    return Take(token) ? absl::OkStatus() : Unexpected(Quoted(token));
  }

  absl::Status Unexpected(absl::string_view wanted) const {
    if (token_.empty()) return InvalidArgument("it ends where ", wanted, " should stand");
    const bool is_c = token_ == "&&" || token_ == "||" || token_ == "!";
    return InvalidArgument(Quoted(token_), " stands where ", wanted, " should",
                           is_c ? "; write `and`, `or` and `not`, as in Python" : "");
  }

  // Every cycle of calls passes through this.
  template <typename Parse>
  absl::StatusOr<Node> Nested(Parse parse) {
    if (depth_ == kMaxDepth) return InvalidArgument("it is nested more than ", kMaxDepth, " deep");
    ++depth_;
    const absl::Cleanup restore = [this] { --depth_; };
    return parse();
  }

  absl::StatusOr<Node> Inner() {
    return Nested([this] { return Conditional(); });
  }

  absl::StatusOr<Node> Conditional() {
    HONE_ASSIGN_OR_RETURN(Node value, Chain(kOr));
    if (!Take("if")) return value;
    HONE_ASSIGN_OR_RETURN(Node condition, Chain(kOr));
    HONE_RETURN_IF_ERROR(Expect("else"));
    HONE_ASSIGN_OR_RETURN(Node alternative, Inner());
    return Make(Kind::kConditional, std::move(value), std::move(condition), std::move(alternative));
  }

  std::optional<Operator> TakeInfix(int precedence) {
    for (const Infix& infix : kInfixes) {
      if (infix.precedence == precedence && Take(infix.token)) return infix.op;
    }
    return std::nullopt;
  }

  absl::StatusOr<Node> Chain(int precedence) {
    if (precedence > kProduct) return Signed();
    if (precedence == kNot && Take("not")) {
      HONE_ASSIGN_OR_RETURN(Node operand, Nested([this] { return Chain(kNot); }));
      return Make(Kind::kNot, std::move(operand));
    }
    Node chain = {.kind = Kind::kChain};
    while (true) {
      HONE_ASSIGN_OR_RETURN(chain.operands.emplace_back(), Chain(precedence + 1));
      const std::optional<Operator> op = TakeInfix(precedence);
      if (!op) break;
      if (*op == Operator::kNotIn) HONE_RETURN_IF_ERROR(Expect("in"));
      chain.operators.push_back(*op);
    }
    return std::move(chain.operators.empty() ? chain.operands[0] : chain);
  }

  absl::StatusOr<Node> Signed() {
    const auto signed_operand = [this] { return Signed(); };
    if (token_ == "-" || token_ == "+") {
      const Operator op = Advance() == "-" ? Operator::kSubtract : Operator::kAdd;
      HONE_ASSIGN_OR_RETURN(Node operand, Nested(signed_operand));
      return Binary(Constant(Value()), op, std::move(operand));
    }
    HONE_ASSIGN_OR_RETURN(Node base, Subscripted());
    if (!Take("**")) return base;
    HONE_ASSIGN_OR_RETURN(Node exponent, Nested(signed_operand));
    return Binary(std::move(base), Operator::kPower, std::move(exponent));
  }

  absl::StatusOr<Node> Subscripted() {
    HONE_ASSIGN_OR_RETURN(Node list, Atom());
    if (token_ != "[") return list;
    Node node = Make(Kind::kSubscript, std::move(list));
    while (Take("[")) {
      HONE_ASSIGN_OR_RETURN(node.operands.emplace_back(), Inner());
      HONE_RETURN_IF_ERROR(Expect("]"));
    }
    return node;
  }

  absl::StatusOr<Node> Atom() {
    if (Take("[")) return Items("]");
    if (Take("(")) {
      HONE_ASSIGN_OR_RETURN(Node items, Items(")"));
      return std::move(IsLoneItem(items) ? items.operands[0] : items);
    }
    if (token_ == "True" || token_ == "False") return Constant(Value::OfTruth(Advance() == "True"));
    if (token_.empty()) return Unexpected("a value");
    if (IsQuote(token_[0])) {
      if (token_.size() < 2 || token_.back() != token_[0]) {
        return InvalidArgument("a quote is not closed");
      }
      const absl::string_view quoted = Advance();
      return Constant(Value(std::string(quoted.substr(1, quoted.size() - 2))));
    }
    if (StartsNumber(token_[0])) {
      const Value number = Value::Read(token_);
      if (!number.IsNumber()) {
        return InvalidArgument(Quoted(token_), " is not a decimal number of 64 bits");
      }
      Advance();
      return Constant(number);
    }
    if (!StartsName(token_[0])) return Unexpected("a value");
    const absl::string_view name = Advance();
    if (Take("(")) return Call(absl::StripPrefix(name, "math."));
    return Node{.kind = Kind::kName, .name = std::string(name)};
  }

  // Right after Items(): whether the brackets only grouped.
  bool IsLoneItem(const Node& items) const {
    return items.kind == Kind::kList && items.operands.size() == 1 && !ended_with_comma_;
  }

  // Up to and with `end`: a list or a comprehension.
  absl::StatusOr<Node> Items(absl::string_view end) {
    Node list = {.kind = Kind::kList};
    bool has_comma = true;
    while (has_comma && token_ != end) {
      HONE_ASSIGN_OR_RETURN(list.operands.emplace_back(), Inner());
      has_comma = Take(",");
    }
    if (!has_comma && list.operands.size() == 1 && Take("for")) HONE_RETURN_IF_ERROR(Loop(list));
    ended_with_comma_ = has_comma;
    HONE_RETURN_IF_ERROR(Expect(end));
    return list;
  }

  absl::Status Loop(Node& list) {
    if (token_.empty() || !StartsName(token_[0])) return Unexpected("a name");
    list.kind = Kind::kComprehension;
    list.name = std::string(Advance());
    HONE_RETURN_IF_ERROR(Expect("in"));
    do {
      HONE_ASSIGN_OR_RETURN(list.operands.emplace_back(), Nested([this] { return Chain(kOr); }));
    } while (list.operands.size() == 2 && Take("if"));
    return absl::OkStatus();
  }

  absl::StatusOr<Node> Call(absl::string_view name) {
    HONE_ASSIGN_OR_RETURN(const Function* function, FindFunction(name));
    HONE_ASSIGN_OR_RETURN(Node call, Items(")"));
    if (call.kind == Kind::kComprehension) call = Make(Kind::kList, std::move(call));
    const size_t count = call.operands.size();
    if (count < function->min_arguments || count > function->max_arguments) {
      return InvalidArgument(name, " does not take ", Counted(count, "argument"));
    }
    call.kind = Kind::kCall;
    call.function = function;
    return call;
  }

  absl::string_view token_;  // Empty at the end.
  absl::string_view rest_;
  int depth_ = 0;
  bool ended_with_comma_ = false;
};

}  // namespace

absl::StatusOr<Node> ParseTree(absl::string_view text) {
  if (text.size() > kMaxBytes) {
    return InvalidArgument("it has more than ", WithCommas(kMaxBytes), " characters");
  }
  return Parser(text).Whole();
}

}  // namespace hone::user
