#include "server/rpc/requests.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {

absl::Status CheckProblemCount(int count, int most) {
  if (count == 0) return InvalidArgument("problems: there are none; give at least one");
  if (count <= most) return absl::OkStatus();
  return InvalidArgument("problems: there are ", WithCommas(count), "; send up to ",
                         WithCommas(most), " at a time");
}

absl::Status AtProblem(const absl::Status& error,
                       const google::protobuf::RepeatedPtrField<v1::Problem>& messages, int index) {
  if (messages.size() == 1) return error;
  const v1::Problem& message = messages[index];
  if (message.has_kernel()) return WithContext(error, absl::StrCat("problems[", index, "]"));
  return WithContext(error, absl::StrCat("problems[", index, "] (", message.m(), "x", message.n(),
                                         "x", message.k(), ")"));
}

absl::Status CheckOptionsSize(size_t bytes, int problems, const Limits& limits) {
  if (std::cmp_less_equal(bytes * problems, BytesOfMib(limits.request_mib)))
    return absl::OkStatus();
  return InvalidArgument("the spaces and configs of all problems take more than ",
                         limits.request_mib, " MiB; send fewer at a time");
}

absl::StatusOr<Page> Page::Of(int32_t page_size, const std::string& page_token) {
  constexpr int32_t kMaxItems = 1000;
  if (page_size < 0) {
    return InvalidArgument("page_size: ", page_size, " is negative; use 0 for the default");
  }
  Page page = {
      .size = static_cast<size_t>(page_size == 0 ? kMaxItems : std::min(page_size, kMaxItems))};
  if (!page_token.empty() && !absl::SimpleAtoi(page_token, &page.after_id)) {
    return InvalidArgument("page_token: ", Quoted(page_token),
                           " is no reply's `next_page_token`; leave it empty for the first page");
  }
  return page;
}

}  // namespace hone
