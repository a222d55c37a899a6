// An expression's tree.
#pragma once

#include <string>
#include <vector>

#include "kernels/user/functions.h"
#include "kernels/user/value.h"

namespace hone::user {

struct Node {
  enum class Kind : uint8_t {
    kConstant,
    kName,           // The value at `slot`. The loops' variables follow the caller's names.
    kChain,          // Operands with `operators` of one precedence between them.
    kNot,            // One operand.
    kConditional,    // The value, the condition and the alternative.
    kList,           // Its items.
    kComprehension,  // The item, the list that `name` runs through, and perhaps a condition.
    kSubscript,      // A list, then the indices that follow it.
    kCall,           // The arguments of `function`.
  };

  Kind kind = Kind::kConstant;
  std::vector<Node> operands;
  std::vector<Operator> operators;
  Value constant;
  std::string name;
  size_t slot = 0;
  const Function* function = nullptr;
};

// The tree is shallow enough to walk by recursion. Its names have no slots yet.
absl::StatusOr<Node> ParseTree(absl::string_view text);

}  // namespace hone::user
