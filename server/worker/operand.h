// The memory of one tensor of a problem, with its guard zones and its spare copies.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/problem/problem.h"
#include "kernels/reference/reference.h"
#include "kernels/runtime/drivers/device_memory.h"

namespace hone {

// Its memory holds a guard zone, copy 0, another guard zone, and then the other copies. Copy 0 is
// verified on, and all of them are timed on. Each is aligned to exactly the problem's alignment and
// not to twice that, so a kernel that assumes more is found out.
class Operand {
 public:
  explicit Operand(OperandSpec spec) : spec_(std::move(spec)) {}

  const std::string& name() const { return spec_.name; }
  const Matrix& matrix() const { return spec_.matrix; }
  int64_t batch() const { return spec_.batch; }

  // What each further copy takes, and what all of it does.
  int64_t copy_bytes() const;
  int64_t TotalBytes(int64_t copies) const;

  absl::Status Allocate(Driver& driver, int64_t copies);

  Address AddressOf(int64_t copy) const;

  // Copy 0 and its guard zones.
  reference::Sweep Guarded(reference::Sweep::Action action) const;
  absl::Status PoisonGuarded(Driver& driver, uint8_t poison) const;

  // The other copies and the gaps between them, as one row.
  reference::Sweep Spares() const;

 private:
  int64_t span_bytes() const { return spec_.matrix.SpanBytes(spec_.batch); }
  int64_t guard_bytes() const;

  OperandSpec spec_;
  int64_t copies_ = 0;
  DeviceMemory memory_;
  Address first_ = 0;
};

}  // namespace hone
