// From text to statements. Names mean nothing yet.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/epilogue/lexer.h"
#include "kernels/epilogue/node.cuh"

namespace hone::epilogue {

// A name as it is written, such as `z`, `acc.lo` or `bias.hi[b,n]`.
struct Reference {
  Token name;
  Pairing pairing = Pairing::kNone;
  Part part = Part::kWhole;
  // All that its indices say of a port. It is per batch if they start with `b`.
  std::optional<Port> indices;
  int period = 0;  // The W of a bare `n % W`.

  int partner() const { return indices ? indices->partner : 0; }
};

// One step of an expression in postfix order. kInput stands for any name.
struct Term {
  Op op = Op::kConstant;
  Reference reference;  // Of another term than a name, only the token.
  double constant = 0;
};

struct Statement {
  Reference target;
  std::optional<DType> type;
  Reducer reducer = Reducer::kNone;
  std::vector<Term> terms;  // None in a declaration.
};

using Syntax = std::vector<Statement>;

// The result points into `text`.
absl::StatusOr<Syntax> ParseSyntax(absl::string_view text);

}  // namespace hone::epilogue
