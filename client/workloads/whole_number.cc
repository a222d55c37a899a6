#include "client/workloads/whole_number.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "support/text.h"

namespace hone {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

bool IsDigits(absl::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

}  // namespace

std::string PlainDigits(absl::string_view cell, char separator) {
  const std::string ungrouped = absl::StrReplaceAll(cell, {{",", ""}});
  if (int64_t number = 0;
      separator == ',' && absl::SimpleAtoi(ungrouped, &number) && WithCommas(number) == cell) {
    return ungrouped;
  }
  const size_t exponent_at = cell.find_first_of("eE");
  const auto [whole, fraction] =
      Halves(absl::StrSplit(cell.substr(0, exponent_at), absl::MaxSplits('.', 1)));
  size_t shift = 0;
  const bool unambiguous = exponent_at == absl::string_view::npos
                               ? fraction.size() != 3
                               : absl::SimpleAtoi(cell.substr(exponent_at + 1), &shift);
  const bool exact = !whole.empty() && IsDigits(whole) && IsDigits(fraction) &&
                     shift <= fraction.size() &&
                     fraction.find_first_not_of('0', shift) == absl::string_view::npos;
  return unambiguous && exact ? absl::StrCat(whole, fraction.substr(0, shift)) : std::string(cell);
}

}  // namespace hone
