// A problem's tensors in a device's memory, to and from raw files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/problem/problem.h"
#include "kernels/runtime/drivers/device_memory.h"

namespace hone::cli {

// The size of a tensor's raw file: every batch as it lies in memory, padding included.
int64_t StoredBytes(const OperandSpec& operand);

// Owns what it allocates. The driver must outlive it.
class Operands {
 public:
  explicit Operands(Driver& driver) : driver_(driver) {}

  // Every byte is 0xff, which is NaN in each float type.
  absl::StatusOr<Address> Dirty(int64_t bytes);

  // Uniform in [-1, 1), or over all codes of an 8- or 4-bit integer, and the same on every run.
  absl::StatusOr<Address> Random(const OperandSpec& operand);

  absl::StatusOr<Address> Holding(std::span<const std::byte> bytes);
  absl::StatusOr<Address> Read(const OperandSpec& operand, const std::filesystem::path& file);
  absl::Status Write(const OperandSpec& operand, Address address,
                     const std::filesystem::path& file);

 private:
  absl::StatusOr<Address> Allocate(int64_t bytes);

  Driver& driver_;
  std::vector<DeviceMemory> allocations_;
};

}  // namespace hone::cli
