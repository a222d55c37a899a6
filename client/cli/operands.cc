#include "client/cli/operands.h"

#include <algorithm>
#include <random>
#include <span>
#include <string>

#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

// Random data repeats with this period: a prime, so that no two rows are alike.
constexpr int64_t kRandomElements = 1'048'573;

}  // namespace

int64_t StoredBytes(const OperandSpec& operand) {
  return operand.matrix.inner() == 0
             ? 0
             : operand.batch * operand.matrix.batch_stride() * SizeBytes(operand.matrix.type);
}

absl::StatusOr<Address> Operands::Allocate(int64_t bytes) {
  HONE_ASSIGN_OR_RETURN(DeviceMemory memory,
                        DeviceMemory::Allocate(driver_, std::max<int64_t>(bytes, 1)));
  return allocations_.emplace_back(std::move(memory)).address();
}

absl::StatusOr<Address> Operands::Dirty(int64_t bytes) {
  HONE_ASSIGN_OR_RETURN(const Address address, Allocate(bytes));
  if (bytes > 0) HONE_RETURN_IF_ERROR(driver_.Fill(address, 0xff, bytes, nullptr));
  return address;
}

absl::StatusOr<Address> Operands::Random(const OperandSpec& operand) {
  const int64_t bytes = StoredBytes(operand);
  const int element_bytes = SizeBytes(operand.matrix.type);
  std::mt19937 generator(allocations_.size());
  const float size =
      operand.matrix.type == DType::kS8 || ValuesInElement(operand.matrix.type) == 2 ? 128 : 1;
  std::uniform_real_distribution<float> uniform(operand.is_tiled ? 0 : -size, size);
  std::vector<std::byte> period(std::min(bytes, kRandomElements * element_bytes));
  for (size_t at = 0; at < period.size(); at += element_bytes) {
    StoreElement(operand.matrix.type, uniform(generator), &period[at]);
  }
  HONE_ASSIGN_OR_RETURN(const Address address, Allocate(bytes));
  for (int64_t at = 0; at < bytes; at += std::ssize(period)) {
    const auto part = std::span(period).first(std::min(std::ssize(period), bytes - at));
    HONE_RETURN_IF_ERROR(driver_.Upload(address + at, part));
  }
  return address;
}

absl::StatusOr<Address> Operands::Read(const OperandSpec& operand,
                                       const std::filesystem::path& file) {
  const int64_t bytes = StoredBytes(operand);
  std::error_code unreadable;  // ReadFile says why.
  const auto file_bytes = static_cast<int64_t>(std::filesystem::file_size(file, unreadable));
  if (!unreadable && file_bytes != bytes) {
    return InvalidArgument(file.string(), " has ", WithCommas(file_bytes), " bytes, but ",
                           operand.batch, " x ", operand.matrix.outer(), " x ",
                           operand.matrix.leading, " elements of ", Name(operand.matrix.type),
                           " take ", WithCommas(bytes));
  }
  HONE_ASSIGN_OR_RETURN(const std::string data, ReadFile(file, bytes));
  if (std::ssize(data) != bytes) return InvalidArgument(file.string(), " ends too early");
  return Holding(std::as_bytes(std::span(data)));
}

absl::StatusOr<Address> Operands::Holding(std::span<const std::byte> bytes) {
  HONE_ASSIGN_OR_RETURN(const Address address, Allocate(std::ssize(bytes)));
  HONE_RETURN_IF_ERROR(driver_.Upload(address, bytes));
  return address;
}

absl::Status Operands::Write(const OperandSpec& operand, Address address,
                             const std::filesystem::path& file) {
  std::string data(StoredBytes(operand), '\0');
  HONE_RETURN_IF_ERROR(driver_.Download(std::as_writable_bytes(std::span(data)), address));
  return WriteFile(file, data);
}

}  // namespace hone::cli
