#include "kernels/problem/parts.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

absl::StatusOr<std::vector<int64_t>> ParseWidths(absl::string_view text, int64_t n) {
  std::vector<int64_t> widths;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    int32_t width = 0;
    if (!absl::SimpleAtoi(word, &width) || width < 1 || widths.size() == kPartsOfB.size()) {
      return InvalidArgument(Quoted(text), " will not do; give up to ", kPartsOfB.size(),
                             " widths of 1 or more, such as 4096,1024,1024");
    }
    widths.push_back(width);
  }
  const int64_t sum = std::accumulate(widths.begin(), widths.end(), int64_t{0});
  if (sum != n) return InvalidArgument("the widths add up to ", sum, ", and N is ", n);
  return widths;
}

absl::Status CheckOtherFields(const Problem& problem) {
  if (problem.is_grouped() || problem.batch > 1) {
    return InvalidArgument("they do not go with ", problem.is_grouped() ? "groups" : "a batch",
                           "; join them into one B");
  }
  if (problem.scaling.mode != Scaling::kNone || IsBlockScaled(problem.a.type) ||
      problem.has_quantised_weights()) {
    return InvalidArgument("they do not go with scales or quantised weights; join them into one B");
  }
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    if (std::ranges::count(kPartsOfB, tensor.name) == 0) continue;
    return InvalidArgument(tensor.name, " is the name of a part; rename the epilogue's tensor");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetParts(absl::string_view text, int32_t& ldb, Problem& problem) {
  if (absl::StripAsciiWhitespace(text).empty()) return absl::OkStatus();
  const absl::StatusOr<std::vector<int64_t>> widths = ParseWidths(text, problem.n());
  HONE_RETURN_IF_ERROR(WithContext(widths.status(), "parts"));
  if (widths->size() == 1) return absl::OkStatus();
  HONE_RETURN_IF_ERROR(WithContext(CheckOtherFields(problem), "parts"));
  problem.parts = *widths;
  if (problem.b.column_major) return absl::OkStatus();
  if (ldb != 0 && ldb != problem.n() && ldb != widths->front())
    return InvalidArgument("ldb: row-major parts of B are packed; leave it out");
  ldb = 0;
  return absl::OkStatus();
}

}  // namespace hone
