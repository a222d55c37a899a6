// One array of a user's kernel on a device, with its guard zones and its spare copies.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/reference/reference.h"
#include "kernels/runtime/drivers/device_memory.h"
#include "kernels/user/elements.h"

namespace hone {

// As with an Operand, copy 0 lies between guard zones and is verified on. It is compared on the
// device, and any difference is then judged on the host, out of a GPU kernel's reach.
class GuardedArray {
 public:
  // `position` tells its guard zones from other arrays'. An array that is only written makes no use
  // of its `contents` but their memory.
  GuardedArray(Driver& driver, const user::Argument& argument, int position, std::string contents);

  bool is_written() const { return access_ != user::Argument::ACCESS_READ; }
  bool is_in_place() const { return access_ == user::Argument::ACCESS_READ_WRITE; }
  int64_t copy_bytes() const;
  int64_t TotalBytes(int64_t copies) const;

  absl::Status Allocate(int64_t copies);
  // It is then not judged by its guard zones alone. An error if the answer can prove nothing.
  absl::Status Expect(std::string answer, const user::Answer& tolerances);
  // The same, for the answer that copy 0 holds now.
  absl::Status ExpectPresentValues(const user::Answer& tolerances);
  // Writes all of its memory from the host.
  absl::Status Upload();
  // Until the next Upload(). An answer that was made from them then fails on the usual ones.
  absl::Status BlankGuards() const;

  // Of the copy for a call with this number.
  Address AddressOf(int64_t call) const;

  // Gives copy 0 the contents or the poison that a launch starts from.
  absl::Status Reset() const;
  // The same for all copies, if the kernel changes them in place.
  absl::Status Restore() const;

  // In words. Empty if there is none.
  absl::StatusOr<std::string> FindFault(Reference& reference) const;

 private:
  int64_t bytes() const { return bytes_; }
  Address first_guard() const { return memory_.address() + skew_bytes_; }
  absl::StatusOr<bool> LooksRight(Reference& reference) const;
  std::string OverrunIn(absl::string_view before, absl::string_view after) const;
  std::string MismatchIn(absl::string_view actual) const;

  Driver* driver_;
  std::string name_;
  const user::ElementType* type_;
  user::Argument::Access access_;
  std::string guard_;
  int64_t bytes_;
  std::optional<std::string> start_;  // What copy 0 holds before a launch, unless plain poison.
  std::string room_;  // For an answer from the device. A large one's new pages would be slow.
  std::optional<std::string> answer_;
  user::Answer tolerances_;
  int64_t skew_bytes_;  // So that copies have only the alignment that a launch insists on.
  int64_t copies_ = 0;
  DeviceMemory memory_;
  DeviceMemory expected_;  // Copy 0 and its guard zones, as a launch must leave them.
  DeviceMemory pristine_;  // Holds what copy 0 starts from, if the array is written.
};

}  // namespace hone
