// The names that an expression can read.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "hone/user/kernel.pb.h"
#include "kernels/user/value.h"

namespace hone::user {

// A later name hides an earlier one.
struct Scope {
  void Add(std::string name, Value value) {
    names.push_back(std::move(name));
    values.push_back(std::move(value));
  }

  std::vector<std::string> names;
  std::vector<Value> values;
};

inline Scope SizesOf(const Kernel& kernel) {
  Scope scope;
  for (const Size& size : kernel.sizes()) scope.Add(size.name(), Value(size.value()));
  return scope;
}

}  // namespace hone::user
