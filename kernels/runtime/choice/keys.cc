#include "kernels/runtime/choice/keys.h"

#include <algorithm>
#include <map>
#include <utility>

#include <type_traits>
#include "absl/strings/str_split.h"

#include "absl/strings/str_cat.h"

namespace hone {
namespace {

// `is_left_out` is asked with each field's name.
template <typename Predicate>
Sizes SizesWithout(const v1::Problem& problem, Predicate is_left_out) {
  Sizes sizes = {};
  size_t count = 0;
  const auto add = [&](absl::string_view name, const auto& value) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(value)>>)
      sizes[count++] = is_left_out(name) ? 0 : static_cast<int32_t>(value);
  };
#define HONE_ADD_SIZE(name, role, ...) \
  if (FieldRole::role == FieldRole::kSize) add(#name, problem.name());
#define HONE_ADD_SWITCH(name, role, usual, other, ...) \
  if (FieldRole::role == FieldRole::kSize) add(#name, problem.name() == (other));
  HONE_PROBLEM_FIELDS(HONE_ADD_SIZE, HONE_ADD_SWITCH)
  return sizes;
}

}  // namespace

Sizes SizesOf(const v1::Problem& problem) {
  return SizesWithout(problem, [](absl::string_view) { return false; });
}

// A column's length goes with M, and so do the rows that are gathered from.
Sizes SizesBesideM(const v1::Problem& problem) {
  return SizesWithout(problem, [&problem](absl::string_view name) {
    return name == "m" || name == "min_m" || name == "gather" ||
           (name == "lda" && problem.layout().front() == 'c') ||
           (name == "ldd" && problem.layout().back() == 'c');
  });
}

std::string GroupKey(absl::string_view class_key, const v1::Problem& problem) {
  // Whether there is a gather is no size. Another N or K could bring another family's order of
  // sums.
  std::string key = absl::StrCat(class_key, problem.gather() > 0 ? " gather" : "");
  if (problem.numerics() == "batch-invariant")
    absl::StrAppend(&key, " ", problem.n(), " ", problem.k());
#define HONE_ADD_TO_KEY(name, role, ...) \
  if (FieldRole::role != FieldRole::kSize) absl::StrAppend(&key, "\n", problem.name());
  HONE_PROBLEM_FIELDS(HONE_ADD_TO_KEY, HONE_ADD_TO_KEY)
  return key;
}

bool IsSameConfig(absl::string_view a, absl::string_view b) {
  const auto knobs_of = [](absl::string_view text) -> std::map<std::string, std::string> {
    return absl::StrSplit(text, absl::ByAnyChar(",="));
  };
  using Parts = std::pair<absl::string_view, absl::string_view>;
  const Parts left = absl::StrSplit(a, absl::MaxSplits(':', 1));
  const Parts right = absl::StrSplit(b, absl::MaxSplits(':', 1));
  const std::map<std::string, std::string> theirs = knobs_of(right.second);
  return left.first == right.first &&
         std::ranges::all_of(knobs_of(left.second), [&](const auto& knob) {
           const auto other = theirs.find(knob.first);
           return other == theirs.end() || other->second == knob.second;
         });
}

}  // namespace hone
