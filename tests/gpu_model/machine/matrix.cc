#include "kernels/device/ptx/matrix.cuh"

#include <cstring>

#include "tests/gpu_model/machine/addressing.h"
#include "tests/gpu_model/machine/collective.h"

namespace hone::gpu_model {
namespace {

constexpr int kSide = 8;
constexpr int kRowBytes = 16;

// The half of a lane's register that holds an element of a matrix.
std::byte* HalfRegister(const Warp& warp, int matrix, int row, int column) {
  device::U32* whole = OperandsOf<MatrixOperands>(warp, 4 * row + column / 2).registers[matrix];
  return reinterpret_cast<std::byte*>(whole) + (column % 2 == 0 ? 0 : 2);
}

// The row whose address `thread` gives counts as that thread's access.
void MoveRow(bool to_shared, Thread& thread, Site site) {
  const Warp& warp = *thread.warp;
  const auto& operands = OperandsOf<MatrixOperands>(warp, thread.lane());
  const int matrix = thread.lane() / kSide;
  const int row = thread.lane() % kSide;
  std::byte* to =
      to_shared ? WriteShared(thread, operands.row, kRowBytes, kRowBytes, site) : nullptr;
  const std::byte* from =
      to_shared ? nullptr : ReadShared(thread, operands.row, kRowBytes, kRowBytes, site);
  for (int i = 0; i < kSide; ++i) {
    std::byte* half = operands.transposed ? HalfRegister(warp, matrix, i, row)
                                          : HalfRegister(warp, matrix, row, i);
    const int offset = 2 * i;
    std::memcpy(to_shared ? to + offset : half, to_shared ? half : from + offset, 2);
  }
}

}  // namespace

void MoveMatrices(bool to_shared, MatrixOperands operands, Site site) {
  Collective(to_shared ? "stmatrix" : "ldmatrix", Lanes::kAll, site, &operands, [&](Warp& warp) {
    for (int lane = 0; lane < kSide * operands.matrices; ++lane) {
      MoveRow(to_shared, warp.threads[lane], site);
    }
    // No lane goes on before all rows have moved.
    Acquire(warp, Publish(warp).WithoutVisibility());
  });
}

}  // namespace hone::gpu_model
