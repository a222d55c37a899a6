// How the language writes its operations, parts and indices.
#pragma once

#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "kernels/epilogue/node.cuh"

namespace hone::epilogue {

// How tightly an operation binds.
enum Binding : int { kComparison, kSum, kProduct, kPrefix, kAtom };

struct Spelling {
  Op op;
  absl::string_view text;
  Binding binding;                  // A function is an atom.
  absl::string_view function = "";  // In kernels/device/epilogue/operators.cuh, if it is there.
};

// Of kNegate and every later operation.
std::span<const Spelling> Spellings();
const Spelling& SpellingOf(Op op);

// Such as "sum". Empty for kNone.
absl::string_view Name(Reducer reducer);

// Such as "lo" or "odd". Empty for kWhole.
absl::string_view Name(Pairing pairing, Part part);

// Such as "[b,n]" or "[m,n/128]", with a `b` only where it makes a difference.
std::string Indices(const Port& port, bool is_output);

// A read of an input, such as "gain[n^64%128]" or "sum(s[m,k/16])".
std::string ReadText(absl::string_view name, Port port, int partner);

// "acc" or "acc[n^64]", and "n" or "n % 128".
std::string AccText(int partner);
std::string ColumnText(int period);

// The shortest text that reads back as `value`.
std::string NumberText(double value);

// The candidate that `word` is most likely a slip for. Empty if none is close.
absl::string_view Closest(absl::string_view word, std::span<const absl::string_view> candidates);

}  // namespace hone::epilogue
