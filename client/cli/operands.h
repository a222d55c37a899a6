// A problem's tensors in a device's memory, to and from raw files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/launch/driver.h"
#include "kernels/problem/problem.h"

namespace hone::cli {

// The size of a tensor's raw file: every batch as it lies in memory, padding included.
int64_t StoredBytes(const Matrix& matrix, int64_t batch);

// Owns what it allocates. The driver must outlive it.
class Operands {
 public:
  Operands(Driver& driver, int64_t batch) : driver_(driver), batch_(batch) {}
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;
  ~Operands();

  // Every byte is 0xff, which is NaN in each float type.
  absl::StatusOr<Address> Dirty(int64_t bytes);

  // Uniform in [-1, 1), and the same on every run.
  absl::StatusOr<Address> Random(const Matrix& matrix);

  absl::StatusOr<Address> Read(const Matrix& matrix, const std::filesystem::path& file);
  absl::Status Write(const Matrix& matrix, Address address, const std::filesystem::path& file);

 private:
  absl::StatusOr<Address> Allocate(int64_t bytes);

  Driver& driver_;
  const int64_t batch_;
  std::vector<Address> allocations_;
};

}  // namespace hone::cli
