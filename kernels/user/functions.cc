#include "kernels/user/functions.h"

#include <cmath>
#include <string>

#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

using Arguments = std::span<const Value>;

template <Operator kBeats>
absl::StatusOr<Value> Extreme(Arguments values) {
  if (values.size() == 1) {
    HONE_ASSIGN_OR_RETURN(const Value::List* items, ItemsOf(values[0]));
    values = *items;
  }
  if (values.empty()) return InvalidArgument("the list is empty");
  const Value* best = values.data();
  for (const Value& value : values) {
    HONE_ASSIGN_OR_RETURN(const Value beats, Calculate(kBeats, value, *best));
    if (beats.IsTrue()) best = &value;
  }
  return *best;
}

template <double (*kFunction)(double)>
absl::StatusOr<Value> Real(Arguments values) {
  HONE_ASSIGN_OR_RETURN(const long double number, values[0].ToNumber());
  return Value::OfReal(kFunction(static_cast<double>(number)));
}

template <double (*kRound)(double)>
absl::StatusOr<Value> Rounded(Arguments values) {
  if (values[0].integer() != nullptr) return values[0];
  HONE_ASSIGN_OR_RETURN(const Value real, Real<kRound>(values));
  HONE_ASSIGN_OR_RETURN(const int64_t integer, real.ToInteger());
  return Value(integer);
}

double Same(double number) { return number; }

absl::StatusOr<Value> Abs(Arguments values) {
  HONE_ASSIGN_OR_RETURN(const long double number, values[0].ToNumber());
  return number < 0 ? Calculate(Operator::kSubtract, Value(), values[0]) : values[0];
}

absl::StatusOr<Value> Length(Arguments values) {
  HONE_ASSIGN_OR_RETURN(const Value::List* items, ItemsOf(values[0]));
  return Value(std::ssize(*items));
}

absl::StatusOr<Value> ToList(Arguments values) {
  HONE_RETURN_IF_ERROR(ItemsOf(values[0]).status());
  return values[0];
}

absl::StatusOr<Value> Sum(Arguments values) {
  HONE_ASSIGN_OR_RETURN(const Value::List* items, ItemsOf(values[0]));
  Value sum;
  for (const Value& item : *items) {
    HONE_ASSIGN_OR_RETURN(sum, Calculate(Operator::kAdd, sum, item));
  }
  return sum;
}

absl::StatusOr<Value> Range(Arguments values) {
  int64_t bounds[] = {0, 0, 1};
  for (size_t i = 0; i < values.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(bounds[values.size() == 1 ? 1 : i], values[i].ToInteger());
  }
  const auto [first, end, step] = bounds;
  if (step == 0) return InvalidArgument("a range's step is zero");
  Value::List items;
  for (__int128 at = first; step > 0 ? at < end : at > end; at += step) {
    items.emplace_back(static_cast<int64_t>(at));
    HONE_RETURN_IF_ERROR(CheckListSize(items.size()));
  }
  return Value(std::move(items));
}

constexpr Function kFunctions[] = {
    {"abs", 1, 1, Abs},
    {"ceil", 1, 1, Rounded<std::ceil>},
    {"float", 1, 1, Real<Same>},
    {"floor", 1, 1, Rounded<std::floor>},
    {"int", 1, 1, Rounded<std::trunc>},
    {"len", 1, 1, Length},
    {"list", 1, 1, ToList},
    {"log2", 1, 1, Real<std::log2>},
    {"max", 1, kMaxListItems, Extreme<Operator::kGreater>},
    {"min", 1, kMaxListItems, Extreme<Operator::kLess>},
    {"range", 1, 3, Range},
    {"sqrt", 1, 1, Real<std::sqrt>},
    {"sum", 1, 1, Sum},
};

}  // namespace

absl::StatusOr<const Function*> FindFunction(absl::string_view name) {
  std::string names;
  for (const Function& function : kFunctions) {
    if (function.name == name) return &function;
    absl::StrAppend(&names, names.empty() ? "" : ", ", function.name);
  }
  return InvalidArgument("there is no function ", Quoted(name), "; there are ", names);
}

absl::StatusOr<const Value::List*> ItemsOf(const Value& value) {
  if (value.list() == nullptr) return InvalidArgument(Quoted(value.ToString()), " is not a list");
  return value.list();
}

absl::Status CheckListSize(size_t items) {
  if (items <= kMaxListItems) return absl::OkStatus();
  return InvalidArgument("a list has more than ", WithCommas(kMaxListItems), " items");
}

}  // namespace hone::user
