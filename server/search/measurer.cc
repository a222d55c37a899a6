#include "server/search/measurer.h"

namespace hone {
namespace {

constexpr absl::string_view kLaterMark = "hone/later";

}  // namespace

v1::Outcome OutcomeOfLoss(const absl::Status& error) {
  if (absl::IsAborted(error)) return v1::OUTCOME_CRASHED;
  if (absl::IsOutOfRange(error)) return v1::OUTCOME_WRONG;
  return absl::IsDeadlineExceeded(error) ? v1::OUTCOME_TIMED_OUT : v1::OUTCOME_UNSPECIFIED;
}

absl::Status Later(absl::Status error) {
  error.SetPayload(kLaterMark, absl::Cord());
  return error;
}

bool MeansLater(const absl::Status& error) { return error.GetPayload(kLaterMark).has_value(); }

}  // namespace hone
