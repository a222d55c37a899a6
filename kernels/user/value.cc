#include "kernels/user/value.h"

#include <array>
#include <charconv>
#include <cmath>

#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

absl::Status TooLarge() { return InvalidArgument("a number does not fit in 64 bits"); }
absl::Status DividesByZero() { return absl::OutOfRangeError("it divides by zero"); }

template <typename Number>
bool Spells(absl::string_view text, Number& number) {
  const std::from_chars_result result = std::from_chars(text.begin(), text.end(), number);
  return result.ec == std::errc() && result.ptr == text.end();
}

absl::StatusOr<Value> Power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) return TooLarge();
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return TooLarge();
  }
  return Value(result);
}

// Python's quotient rounds down, so a remainder has the divisor's sign.
absl::StatusOr<Value> OfReals(Operator op, double a, double b) {
  if (op == Operator::kAdd) return Value::OfReal(a + b);
  if (op == Operator::kSubtract) return Value::OfReal(a - b);
  if (op == Operator::kMultiply) return Value::OfReal(a * b);
  if (op == Operator::kPower) return Value::OfReal(std::pow(a, b));
  if (op > Operator::kPower) return InvalidArgument("only integers have bits");
  if (b == 0) return DividesByZero();
  if (op == Operator::kDivide) return Value::OfReal(a / b);
  const double remainder = std::fmod(a, b);
  const bool borrows = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == Operator::kModulo) return Value::OfReal(borrows ? remainder + b : remainder);
  return Value::OfReal(std::round((a - remainder) / b) - (borrows ? 1 : 0));
}

absl::StatusOr<Value> OfIntegers(Operator op, int64_t a, int64_t b) {
  const auto narrow = [](__int128 wide) -> absl::StatusOr<Value> {
    if (wide != static_cast<int64_t>(wide)) return TooLarge();
    return Value(static_cast<int64_t>(wide));
  };
  const __int128 wide = a;
  switch (op) {
    case Operator::kAdd:
      return narrow(wide + b);
    case Operator::kSubtract:
      return narrow(wide - b);
    case Operator::kMultiply:
      return narrow(wide * b);
    case Operator::kFloorDivide:
    case Operator::kModulo: {
      if (b == 0) return DividesByZero();
      const __int128 quotient = wide / b - (wide % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
      return narrow(op == Operator::kModulo ? wide - quotient * b : quotient);
    }
    case Operator::kShiftLeft:
    case Operator::kShiftRight: {
      if (b < 0) return InvalidArgument("it shifts by a negative count");
      const int64_t count = std::min<int64_t>(b, 64);
      return narrow(op == Operator::kShiftLeft ? wide << count : wide >> count);
    }
    case Operator::kBitAnd:
      return Value(a & b);
    case Operator::kBitOr:
      return Value(a | b);
    case Operator::kBitXor:
      return Value(a ^ b);
    default:
      if (op == Operator::kPower && b >= 0) return Power(a, b);
      return OfReals(op, static_cast<double>(a), static_cast<double>(b));
  }
}

}  // namespace

absl::StatusOr<Value> Value::OfReal(double real) {
  if (!std::isfinite(real)) return InvalidArgument("a result is not a finite number");
  Value value;
  value.held_ = real;
  return value;
}

Value Value::Read(absl::string_view text) {
  if (int64_t integer = 0; Spells(text, integer)) return Value(integer);
  const bool has_fraction = text.find_first_of(".eE") != absl::string_view::npos;
  if (double real = 0; has_fraction && Spells(text, real) && std::isfinite(real)) {
    return *OfReal(real);
  }
  return Value(std::string(text));
}

bool Value::IsTrue() const {
  if (integer() != nullptr) return *integer() != 0;
  if (real() != nullptr) return *real() != 0;
  return word() != nullptr ? !word()->empty() : !list()->empty();
}

absl::StatusOr<long double> Value::ToNumber() const {
  if (integer() != nullptr) return *integer();
  if (real() != nullptr) return *real();
  return InvalidArgument(word() != nullptr ? Quoted(*word()) : "a list", " is not a number");
}

absl::StatusOr<int64_t> Value::ToInteger() const {
  HONE_ASSIGN_OR_RETURN(const long double number, ToNumber());
  if (number != std::floor(number)) return InvalidArgument(ToString(), " is not a whole number");
  if (number < -0x1p63L || number >= 0x1p63L) return TooLarge();
  return static_cast<int64_t>(number);
}

std::string Value::ToString() const {
  if (integer() != nullptr) return absl::StrCat(*integer());
  if (real() == nullptr) return word() != nullptr ? *word() : "a list";
  std::array<char, 32> digits;
  const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), *real()).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

absl::StatusOr<Value> Calculate(Operator op, const Value& left, const Value& right) {
  if (op < Operator::kLess && left.integer() != nullptr && right.integer() != nullptr) {
    return OfIntegers(op, *left.integer(), *right.integer());
  }
  HONE_ASSIGN_OR_RETURN(const long double a, left.ToNumber());
  HONE_ASSIGN_OR_RETURN(const long double b, right.ToNumber());
  if (op == Operator::kLess) return Value::OfTruth(a < b);
  if (op == Operator::kLessEqual) return Value::OfTruth(a <= b);
  if (op == Operator::kGreater) return Value::OfTruth(a > b);
  if (op == Operator::kGreaterEqual) return Value::OfTruth(a >= b);
  return OfReals(op, static_cast<double>(a), static_cast<double>(b));
}

}  // namespace hone::user
