// The part of Python in which a kernel's values, conditions and sizes are written:
//
//   numbers, 'words', True and False, names, lists and tuples, and `list[index]`
//   + - * / // % ** << >> & | ^, and + for two lists
//   < <= > >= == != and `in`, which chain; `and`, `or` and `not`; `a if condition else b`
//   [item for name in list if condition]
//   the functions of functions.cc
//
// Results are Python's, but integers have 64 bits. Nothing else can be reached from an expression,
// and its time and memory are limited.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/user/syntax.h"
#include "kernels/user/value.h"

namespace hone::user {

// Errors quote the text.
class Expression {
 public:
  static absl::StatusOr<Expression> Parse(absl::string_view text,
                                          std::span<const std::string> names);

  // With a value for each of the names.
  absl::StatusOr<Value> Evaluate(std::span<const Value> values) const;
  absl::StatusOr<int64_t> EvaluateInteger(std::span<const Value> values) const;

  // As a condition, which does not hold where it divides by zero. It adds its work to `steps`.
  absl::StatusOr<bool> Holds(std::span<const Value> values, int64_t* steps = nullptr) const;

  const std::string& text() const { return text_; }

  // The positions of the names that it reads, in order.
  const std::vector<size_t>& reads() const { return reads_; }

 private:
  Expression() = default;

  std::string text_;
  Node root_;
  std::vector<size_t> reads_;
};

}  // namespace hone::user
