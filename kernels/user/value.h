// The values of expressions, and Python's arithmetic on them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone::user {

// An integer, a finite real, a word or a list. True is 1. Copies are cheap.
class Value {
 public:
  using List = std::vector<Value>;

  Value() = default;
  explicit Value(int64_t integer) : held_(integer) {}
  explicit Value(std::string word) : held_(std::make_shared<const std::string>(std::move(word))) {}
  explicit Value(List list) : held_(std::make_shared<const List>(std::move(list))) {}
  static Value OfTruth(bool truth) { return Value(int64_t{truth}); }
  static absl::StatusOr<Value> OfReal(double real);

  // The number that the text spells, or else the text as a word.
  static Value Read(absl::string_view text);

  // Null if it is of another kind.
  const int64_t* integer() const { return std::get_if<int64_t>(&held_); }
  const double* real() const { return std::get_if<double>(&held_); }
  const std::string* word() const { return Shared<std::string>(); }
  const List* list() const { return Shared<List>(); }

  bool IsNumber() const { return integer() != nullptr || real() != nullptr; }
  bool IsTrue() const;

  // Exact for integers too.
  absl::StatusOr<long double> ToNumber() const;

  // It takes a real with no fraction, such as 4096 / 32.
  absl::StatusOr<int64_t> ToInteger() const;

  // As C++ spells it: a real has a point or an exponent, and Read() gives it back exactly.
  std::string ToString() const;

 private:
  template <typename T>
  const T* Shared() const {
    const auto* shared = std::get_if<std::shared_ptr<const T>>(&held_);
    return shared == nullptr ? nullptr : shared->get();
  }

  std::variant<int64_t, double, std::shared_ptr<const std::string>, std::shared_ptr<const List>>
      held_;
};

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
  kShiftLeft,
  kShiftRight,
  kBitAnd,
  kBitOr,
  kBitXor,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kIn,
  kNotIn,
  kAnd,
  kOr,
};

// One of the operators up to kGreaterEqual, on two numbers. Where Python would go past 64 bits, to
// infinity or to a complex number, it is an error. Dividing by zero is OUT_OF_RANGE.
absl::StatusOr<Value> Calculate(Operator op, const Value& left, const Value& right);

}  // namespace hone::user
