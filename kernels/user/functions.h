// The functions that expressions can call.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/user/value.h"

namespace hone::user {

inline constexpr size_t kMaxListItems = 100'000;

struct Function {
  absl::string_view name;
  size_t min_arguments;
  size_t max_arguments;
  absl::StatusOr<Value> (*call)(std::span<const Value> arguments);
};

// The error lists them all.
absl::StatusOr<const Function*> FindFunction(absl::string_view name);

absl::StatusOr<const Value::List*> ItemsOf(const Value& value);
absl::Status CheckListSize(size_t items);

}  // namespace hone::user
