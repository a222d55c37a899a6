#include "server/worker/guarded_array.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "kernels/user/compare.h"
#include "support/arithmetic.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using user::Argument;

constexpr int64_t kAlignBytes = 256;
constexpr int64_t kGuardBytes = 256 << 10;

// Around an input, a NaN in every real type, which spoils any sum that takes it in. Around an
// output a small number, since adding to a NaN can leave its bits alone.
std::string GuardOf(Argument::Access access, int position) {
  const auto word = static_cast<uint16_t>(access == Argument::ACCESS_READ ? 0x7ff9 + position % 6
                                                                          : 0x3d01 + position);
  std::string guard(kGuardBytes, '\0');
  for (size_t at = 0; at < guard.size(); at += sizeof word)
    std::memcpy(&guard[at], &word, sizeof word);
  return guard;
}

std::span<const std::byte> SpanOf(absl::string_view bytes) {
  return std::as_bytes(std::span(bytes.data(), bytes.size()));
}

}  // namespace

GuardedArray::GuardedArray(Driver& driver, const Argument& argument, int position,
                           std::string contents)
    : driver_(&driver),
      name_(OneLine(argument.name().substr(0, 60))),
      type_(*user::FindElementType(argument.type())),
      access_(argument.access()),
      guard_(GuardOf(access_, position)),
      bytes_(std::ssize(contents)),
      skew_bytes_(driver.ArrayAlignBytes() % kAlignBytes) {
  (access_ == Argument::ACCESS_WRITE ? room_ : start_.emplace()) = std::move(contents);
}

int64_t GuardedArray::copy_bytes() const { return RoundUp(bytes(), kAlignBytes); }

// The last guard zone is only room, so that a small overrun harms nothing while it is timed.
int64_t GuardedArray::TotalBytes(int64_t copies) const {
  return 5 * kGuardBytes + (copies + (is_written() ? 2 : 1)) * copy_bytes();
}

absl::Status GuardedArray::Allocate(int64_t copies) {
  copies_ = copies;
  HONE_ASSIGN_OR_RETURN(memory_,
                        DeviceMemory::Allocate(*driver_, 3 * kGuardBytes + copies * copy_bytes()));
  HONE_ASSIGN_OR_RETURN(expected_, DeviceMemory::Allocate(*driver_, 2 * kGuardBytes + bytes()));
  if (!is_written()) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(pristine_, DeviceMemory::Allocate(*driver_, bytes()));
  return absl::OkStatus();
}

absl::Status GuardedArray::Expect(std::string answer, const user::Answer& tolerances) {
  if (user::IsAllNan(*type_, answer)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the answer for ", name_, " is NaN throughout, which proves nothing",
        access_ == Argument::ACCESS_WRITE ? "; if the kernel reads it too, declare it ReadWrite"
                                          : ""));
  }
  if (access_ == Argument::ACCESS_WRITE) start_ = user::PoisonFor(*type_, answer);
  answer_ = std::move(answer);
  room_.clear();
  room_.shrink_to_fit();
  tolerances_.set_absolute(tolerances.absolute());
  tolerances_.set_relative(tolerances.relative());
  return absl::OkStatus();
}

absl::Status GuardedArray::ExpectPresentValues(const user::Answer& tolerances) {
  std::string values = std::move(room_);
  values.resize(bytes());
  HONE_RETURN_IF_ERROR(driver_->Download(std::as_writable_bytes(std::span(values)), AddressOf(0)));
  return Expect(std::move(values), tolerances);
}

absl::Status GuardedArray::Upload() {
  HONE_RETURN_IF_ERROR(driver_->Upload(first_guard(), SpanOf(guard_)));
  HONE_RETURN_IF_ERROR(start_ ? driver_->Upload(AddressOf(0), SpanOf(*start_))
                              : driver_->Fill(AddressOf(0), user::kPlainPoison, bytes(), nullptr));
  HONE_RETURN_IF_ERROR(driver_->Upload(AddressOf(0) + bytes(), SpanOf(guard_)));
  HONE_RETURN_IF_ERROR(
      driver_->Copy(expected_.address(), first_guard(), expected_.bytes(), nullptr));
  if (answer_)
    HONE_RETURN_IF_ERROR(driver_->Upload(expected_.address() + kGuardBytes, SpanOf(*answer_)));
  if (is_written())
    HONE_RETURN_IF_ERROR(driver_->Copy(pristine_.address(), AddressOf(0), bytes(), nullptr));
  for (int64_t copy = 1; copy < copies_; ++copy)
    HONE_RETURN_IF_ERROR(driver_->Copy(AddressOf(copy), AddressOf(0), bytes(), nullptr));
  return absl::OkStatus();
}

absl::Status GuardedArray::BlankGuards() const {
  HONE_RETURN_IF_ERROR(driver_->Fill(first_guard(), 0, kGuardBytes, nullptr));
  return driver_->Fill(AddressOf(0) + bytes(), 0, kGuardBytes, nullptr);
}

Address GuardedArray::AddressOf(int64_t call) const {
  const int64_t copy = call % copies_;
  return first_guard() + (copy == 0 ? 1 : 2) * kGuardBytes + copy * copy_bytes();
}

absl::Status GuardedArray::Reset() const {
  if (!is_written()) return absl::OkStatus();
  return driver_->Copy(AddressOf(0), pristine_.address(), bytes(), nullptr);
}

absl::Status GuardedArray::Restore() const {
  for (int64_t copy = 0; is_in_place() && copy < copies_; ++copy)
    HONE_RETURN_IF_ERROR(driver_->Copy(AddressOf(copy), pristine_.address(), bytes(), nullptr));
  return absl::OkStatus();
}

absl::StatusOr<bool> GuardedArray::LooksRight(Reference& reference) const {
  const DType type = type_->real.value_or(DType::kS8);
  const Matrix row = PackedAs(type, {.rows = 1, .columns = bytes() / SizeBytes(type)});
  const int64_t guard = kGuardBytes / SizeBytes(type);
  std::vector<std::pair<int64_t, int64_t>> spans = {{-guard, row.columns + guard}};
  if (is_written() && !answer_) spans = {{-guard, 0}, {row.columns, row.columns + guard}};
  for (const auto& [first, end] : spans) {
    HONE_ASSIGN_OR_RETURN(const reference::Faults faults,
                          reference.Run({.action = reference::Sweep::Action::kCompare,
                                         .view = ViewOf(row, 1, AddressOf(0)),
                                         .first = first,
                                         .end = end,
                                         .a = ViewOf(row, 1, expected_.address() + kGuardBytes),
                                         .absolute = type_->real ? tolerances_.absolute() : 0,
                                         .relative = type_->real ? tolerances_.relative() : 0}));
    if (faults.count > 0) return false;
  }
  return true;
}

absl::StatusOr<std::string> GuardedArray::FindFault(Reference& reference) const {
  HONE_ASSIGN_OR_RETURN(const bool looks_right, LooksRight(reference));
  if (looks_right) return "";
  std::string buffer(expected_.bytes(), '\0');
  HONE_RETURN_IF_ERROR(driver_->Download(std::as_writable_bytes(std::span(buffer)), first_guard()));
  const absl::string_view all = buffer;
  const std::string overrun =
      OverrunIn(all.substr(0, kGuardBytes), all.substr(kGuardBytes + bytes()));
  return overrun.empty() ? MismatchIn(all.substr(kGuardBytes, bytes())) : overrun;
}

std::string GuardedArray::OverrunIn(absl::string_view before, absl::string_view after) const {
  if (before == guard_ && after == guard_) return "";
  const bool is_after = after != guard_;
  const absl::string_view zone = is_after ? after : before;
  const int64_t offset = std::ranges::mismatch(zone, guard_).in1 - zone.begin();
  const int64_t index = offset / type_->bytes + (is_after ? bytes() : -kGuardBytes) / type_->bytes;
  return absl::StrCat("it wrote ", name_, "[", index, "], outside its ",
                      Counted(bytes() / type_->bytes, "element"));
}

std::string GuardedArray::MismatchIn(absl::string_view actual) const {
  if (start_ && !is_written()) {
    if (actual == *start_) return "";
    const int64_t offset = std::ranges::mismatch(actual, *start_).in1 - actual.begin();
    return absl::StrCat("it wrote ", name_, "[", offset / type_->bytes, "], which is read-only");
  }
  if (!answer_) return "";
  const auto [count, first] = user::Compare(*type_, actual, *answer_, tolerances_);
  if (count == 0) return "";
  const int64_t at = first * type_->bytes;
  const bool is_untouched =
      actual.substr(at, type_->bytes) ==
      (start_ ? start_->substr(at, type_->bytes) : std::string(type_->bytes, user::kPlainPoison));
  const std::string fault =
      is_untouched && access_ == Argument::ACCESS_WRITE
          ? "was not written"
          : absl::StrCat(is_untouched ? "is still " : "is ",
                         user::ElementText(*type_, actual, first), " and should be ",
                         user::ElementText(*type_, *answer_, first));
  return absl::StrCat(name_, "[", first, "] ", fault, " (", WithCommas(count), " of ",
                      Counted(bytes() / type_->bytes, "element"), " wrong)");
}

}  // namespace hone
