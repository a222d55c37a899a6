#include "server/worker/operand.h"

#include <algorithm>

#include "support/arithmetic.h"
#include "support/status.h"

namespace hone {
namespace {

using reference::Sweep;

// Twice the largest alignment, so that steps of it keep an address's alignment exactly.
constexpr int64_t kStepBytes = 512;
constexpr int64_t kMinGuardBytes = 16 << 10;
constexpr int64_t kMaxGuardedLineBytes = 16 << 20;

}  // namespace

// A whole line and more, so that a row or a column too many lands in it.
int64_t Operand::guard_bytes() const {
  const int64_t line_bytes = spec_.matrix.leading * SizeBytes(spec_.matrix.type);
  return RoundUp(kMinGuardBytes + std::min(line_bytes, kMaxGuardedLineBytes), kStepBytes);
}

int64_t Operand::copy_bytes() const { return RoundUp(span_bytes(), kStepBytes); }

int64_t Operand::TotalBytes(int64_t copies) const {
  return 2 * kStepBytes + 2 * guard_bytes() + copies * copy_bytes();
}

absl::Status Operand::Allocate(Driver& driver, int64_t copies) {
  HONE_ASSIGN_OR_RETURN(memory_, DeviceMemory::Allocate(driver, TotalBytes(copies)));
  copies_ = copies;
  first_ = RoundUp(memory_.address(), kStepBytes) + guard_bytes() + spec_.align_bytes;
  return absl::OkStatus();
}

Address Operand::AddressOf(int64_t copy) const {
  return copy == 0 ? first_ : first_ + guard_bytes() + copy * copy_bytes();
}

Sweep Operand::Guarded(Sweep::Action action) const {
  const int element_bytes = SizeBytes(spec_.matrix.type);
  return {.action = action,
          .view = ViewOf(spec_.matrix, spec_.batch, first_),
          .first = -guard_bytes() / element_bytes,
          .end = (span_bytes() + guard_bytes()) / element_bytes};
}

absl::Status Operand::PoisonGuarded(Driver& driver, uint8_t poison) const {
  return driver.Fill(first_ - guard_bytes(), poison, span_bytes() + 2 * guard_bytes(), nullptr);
}

Sweep Operand::Spares() const {
  const int64_t elements = (copies_ - 1) * copy_bytes() / SizeBytes(spec_.matrix.type);
  const Matrix row = PackedAs(spec_.matrix.type, {.rows = 1, .columns = elements});
  return {.action = Sweep::Action::kWriteInput,
          .view = ViewOf(row, 1, AddressOf(1)),
          .first = 0,
          .end = elements};
}

}  // namespace hone
