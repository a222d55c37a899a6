#include "kernels/user/expression.h"

#include <algorithm>
#include <set>

#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

using Kind = Node::Kind;

constexpr int64_t kMaxSteps = 1'000'000;

// Gives each name its slot.
struct Binder {
  absl::Status Bind(Node& node) {
    if (node.kind == Kind::kName) return BindName(node);
    const bool is_loop = node.kind == Kind::kComprehension;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const bool sees_variable = is_loop && i != 1;
      if (sees_variable) names.push_back(node.name);
      HONE_RETURN_IF_ERROR(Bind(node.operands[i]));
      if (sees_variable) names.pop_back();
    }
    return absl::OkStatus();
  }

  absl::Status BindName(Node& node) {
    const auto found = std::find(names.rbegin(), names.rend(), node.name);
    if (found == names.rend()) {
      return InvalidArgument(
          Quoted(node.name),
          " is no parameter that is known here, and no size of that name was given");
    }
    node.slot = names.rend() - found - 1;
    if (node.slot < given) reads.insert(node.slot);
    return absl::OkStatus();
  }

  std::vector<std::string> names;
  size_t given = names.size();
  std::set<size_t> reads;
};

class Evaluator {
 public:
  explicit Evaluator(std::span<const Value> given) : given_(given) {}

  absl::StatusOr<Value> Evaluate(const Node& node) {
    HONE_RETURN_IF_ERROR(Spend(1));
    switch (node.kind) {
      case Kind::kConstant:
        return node.constant;
      case Kind::kName:
        return node.slot < given_.size() ? given_[node.slot] : loops_[node.slot - given_.size()];
      case Kind::kChain:
        return Chain(node);
      case Kind::kNot: {
        HONE_ASSIGN_OR_RETURN(const Value operand, Evaluate(node.operands[0]));
        return Value::OfTruth(!operand.IsTrue());
      }
      case Kind::kConditional: {
        HONE_ASSIGN_OR_RETURN(const Value condition, Evaluate(node.operands[1]));
        return Evaluate(node.operands[condition.IsTrue() ? 0 : 2]);
      }
      case Kind::kComprehension:
        return Comprehension(node);
      default:
        return OfAllOperands(node);
    }
  }

  int64_t steps() const { return steps_; }

 private:
  absl::Status Spend(size_t steps) {
    steps_ += static_cast<int64_t>(steps);
    if (steps_ <= kMaxSteps) return absl::OkStatus();
    return InvalidArgument("it takes more than ", WithCommas(kMaxSteps), " steps");
  }

  absl::Status SpendOnItems(const Value& value) {
    return Spend(value.list() == nullptr ? 0 : value.list()->size());
  }

  absl::StatusOr<Value> OfAllOperands(const Node& node) {
    Value::List operands;
    for (const Node& operand : node.operands) {
      HONE_ASSIGN_OR_RETURN(operands.emplace_back(), Evaluate(operand));
    }
    if (node.kind == Kind::kList) return Value(std::move(operands));
    if (node.kind == Kind::kSubscript) return Subscript(operands);
    HONE_RETURN_IF_ERROR(SpendOnItems(operands[0]));
    HONE_ASSIGN_OR_RETURN(Value result, node.function->call(operands));
    HONE_RETURN_IF_ERROR(SpendOnItems(result));
    return result;
  }

  static absl::StatusOr<Value> Subscript(std::span<const Value> operands) {
    const Value* value = operands.data();
    for (const Value& operand : operands.subspan(1)) {
      HONE_ASSIGN_OR_RETURN(const Value::List* items, ItemsOf(*value));
      HONE_ASSIGN_OR_RETURN(const int64_t index, operand.ToInteger());
      const int64_t size = std::ssize(*items);
      if (index < -size || index >= size) {
        return InvalidArgument("a list of ", Counted(size, "item"), " has no [", index, "]");
      }
      value = &(*items)[index < 0 ? index + size : index];
    }
    return *value;
  }

  absl::StatusOr<Value> Comprehension(const Node& node) {
    HONE_ASSIGN_OR_RETURN(const Value source, Evaluate(node.operands[1]));
    HONE_ASSIGN_OR_RETURN(const Value::List* items, ItemsOf(source));
    Value::List results;
    loops_.emplace_back();
    for (const Value& item : *items) {
      loops_.back() = item;
      if (node.operands.size() == 3) {
        HONE_ASSIGN_OR_RETURN(const Value condition, Evaluate(node.operands[2]));
        if (!condition.IsTrue()) continue;
      }
      HONE_ASSIGN_OR_RETURN(results.emplace_back(), Evaluate(node.operands[0]));
    }
    loops_.pop_back();
    return Value(std::move(results));
  }

  // `a < b < c` is `a < b and b < c`. Nothing is evaluated once the result is known.
  absl::StatusOr<Value> Chain(const Node& node) {
    HONE_ASSIGN_OR_RETURN(Value left, Evaluate(node.operands[0]));
    const Operator first = node.operators[0];
    const bool is_logic = first >= Operator::kAnd;
    const bool compares = first >= Operator::kLess && !is_logic;
    for (size_t i = 0; i < node.operators.size(); ++i) {
      if (is_logic && left.IsTrue() == (first == Operator::kOr)) break;
      HONE_ASSIGN_OR_RETURN(Value right, Evaluate(node.operands[i + 1]));
      if (!is_logic) {
        HONE_ASSIGN_OR_RETURN(Value result, Apply(node.operators[i], left, right));
        if (compares && !result.IsTrue()) return result;
        if (!compares) right = std::move(result);
      }
      left = std::move(right);
    }
    return compares ? Value::OfTruth(true) : left;
  }

  absl::StatusOr<Value> Apply(Operator op, const Value& left, const Value& right) {
    if (op == Operator::kEqual || op == Operator::kNotEqual) {
      HONE_ASSIGN_OR_RETURN(const bool equal, Equal(left, right));
      return Value::OfTruth(equal == (op == Operator::kEqual));
    }
    if (op == Operator::kIn || op == Operator::kNotIn) {
      HONE_ASSIGN_OR_RETURN(const Value::List* items, ItemsOf(right));
      for (const Value& item : *items) {
        HONE_ASSIGN_OR_RETURN(const bool equal, Equal(left, item));
        if (equal) return Value::OfTruth(op == Operator::kIn);
      }
      return Value::OfTruth(op == Operator::kNotIn);
    }
    if (op != Operator::kAdd || left.list() == nullptr) return Calculate(op, left, right);
    HONE_ASSIGN_OR_RETURN(const Value::List* more, ItemsOf(right));
    Value::List both = *left.list();
    both.insert(both.end(), more->begin(), more->end());
    HONE_RETURN_IF_ERROR(CheckListSize(both.size()));
    HONE_RETURN_IF_ERROR(Spend(both.size()));
    return Value(std::move(both));
  }

  // Lists share their items, so a small expression can make one that takes ages to walk.
  absl::StatusOr<bool> Equal(const Value& a, const Value& b) {
    HONE_RETURN_IF_ERROR(Spend(1));
    if (a.IsNumber() && b.IsNumber()) return *a.ToNumber() == *b.ToNumber();
    if (a.word() != nullptr && b.word() != nullptr) return *a.word() == *b.word();
    if (a.list() == nullptr || b.list() == nullptr) return false;
    bool equal = a.list()->size() == b.list()->size();
    for (size_t i = 0; equal && i < a.list()->size(); ++i) {
      HONE_ASSIGN_OR_RETURN(equal, Equal((*a.list())[i], (*b.list())[i]));
    }
    return equal;
  }

  std::span<const Value> given_;
  std::vector<Value> loops_;
  int64_t steps_ = 0;
};

}  // namespace

absl::StatusOr<Expression> Expression::Parse(absl::string_view text,
                                             std::span<const std::string> names) {
  absl::StatusOr<Node> tree = ParseTree(text);
  Binder binder = {.names = {names.begin(), names.end()}};
  HONE_RETURN_IF_ERROR(WithContext(tree.ok() ? binder.Bind(*tree) : tree.status(), Quoted(text)));
  Expression expression;
  expression.text_ = std::string(text);
  expression.root_ = *std::move(tree);
  expression.reads_.assign(binder.reads.begin(), binder.reads.end());
  return expression;
}

absl::StatusOr<Value> Expression::Evaluate(std::span<const Value> values) const {
  absl::StatusOr<Value> result = Evaluator(values).Evaluate(root_);
  if (!result.ok()) return InvalidArgument(Quoted(text_), ": ", result.status().message());
  return result;
}

absl::StatusOr<bool> Expression::Holds(std::span<const Value> values, int64_t* steps) const {
  Evaluator evaluator(values);
  const absl::StatusOr<Value> result = evaluator.Evaluate(root_);
  if (steps != nullptr) *steps += evaluator.steps();
  if (result.ok() || absl::IsOutOfRange(result.status())) return result.ok() && result->IsTrue();
  return WithContext(result.status(), Quoted(text_));
}

absl::StatusOr<int64_t> Expression::EvaluateInteger(std::span<const Value> values) const {
  HONE_ASSIGN_OR_RETURN(const Value value, Evaluate(values));
  absl::StatusOr<int64_t> integer = value.ToInteger();
  if (!integer.ok()) return WithContext(integer.status(), Quoted(text_));
  return integer;
}

}  // namespace hone::user
