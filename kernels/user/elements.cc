#include "kernels/user/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "kernels/user/expression.h"
#include "kernels/user/scope.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

template <typename T>
constexpr ElementType Integer(absl::string_view name) {
  return {name, sizeof(T), std::nullopt, std::numeric_limits<T>::min(),
          std::numeric_limits<T>::max()};
}

constexpr ElementType kTypes[] = {
    Integer<bool>("bool"),       Integer<int8_t>("int8"),       Integer<uint8_t>("uint8"),
    Integer<int16_t>("int16"),   Integer<uint16_t>("uint16"),   Integer<int32_t>("int32"),
    Integer<uint32_t>("uint32"), Integer<int64_t>("int64"),     Integer<uint64_t>("uint64"),
    {"half", 2, DType::kF16},    {"bfloat16", 2, DType::kBF16}, {"float", 4, DType::kF32},
    {"double", 8, DType::kF64},
};

absl::Status Store(const ElementType& type, long double number, char* address) {
  if (type.real) {
    StoreElement(*type.real, static_cast<double>(number), address);
    return absl::OkStatus();
  }
  if (number < type.min || number > type.max || number != std::floor(number)) {
    return InvalidArgument(type.name, " cannot hold ", static_cast<double>(number));
  }
  const auto bits = static_cast<__int128>(number);
  std::memcpy(address, &bits, type.bytes);
  return absl::OkStatus();
}

absl::Status FillByExpression(const Kernel& kernel, const std::string& text,
                              const ElementType& type, std::string& bytes) {
  Scope scope = SizesOf(kernel);
  scope.Add("i", Value());
  HONE_ASSIGN_OR_RETURN(const Expression expression, Expression::Parse(text, scope.names));
  const bool varies = std::ranges::count(expression.reads(), scope.names.size() - 1) > 0;
  const int64_t count = varies ? std::ssize(bytes) / type.bytes : 1;
  for (int64_t i = 0; i < count; ++i) {
    scope.values.back() = Value(i);
    HONE_ASSIGN_OR_RETURN(const Value value, expression.Evaluate(scope.values));
    HONE_ASSIGN_OR_RETURN(const long double number, value.ToNumber());
    HONE_RETURN_IF_ERROR(Store(type, number, &bytes[i * type.bytes]));
  }
  for (size_t done = count * type.bytes; done < bytes.size(); done *= 2)
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  return absl::OkStatus();
}

// The standard fixes an engine's numbers, but not a distribution's.
absl::Status FillAtRandom(const Fill& fill, const ElementType& type, std::string& bytes) {
  std::mt19937_64 random(fill.seed());
  for (size_t at = 0; at < bytes.size(); at += type.bytes) {
    const double number = static_cast<double>(random() >> 11) * 0x1p-53 * fill.random_below();
    HONE_RETURN_IF_ERROR(Store(type, type.real ? number : std::floor(number), &bytes[at]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<const ElementType*> FindElementType(absl::string_view name) {
  std::string names;
  for (const ElementType& type : kTypes) {
    if (type.name == name) return &type;
    absl::StrAppend(&names, names.empty() ? "" : ", ", type.name);
  }
  return InvalidArgument("the type ", Quoted(name), " is not one of ", names);
}

absl::StatusOr<std::string> BytesOf(const Kernel& kernel, const Argument& argument,
                                    const Fill& fill) {
  if (fill.has_data()) return fill.data();
  HONE_ASSIGN_OR_RETURN(const ElementType* type, FindElementType(argument.type()));
  std::string bytes(std::max<int64_t>(argument.elements(), 1) * type->bytes, '\0');
  HONE_RETURN_IF_ERROR(fill.has_expression()
                           ? FillByExpression(kernel, fill.expression(), *type, bytes)
                           : FillAtRandom(fill, *type, bytes));
  return bytes;
}

}  // namespace hone::user
