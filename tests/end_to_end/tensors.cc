#include "tests/end_to_end/tensors.h"

#include <functional>

namespace hone::test {
namespace {

using Element = std::function<int(int64_t batch, int64_t row, int64_t column)>;

std::string Bytes(const Matrix& matrix, int64_t batches, const Element& element) {
  const int element_bytes = SizeBytes(matrix.type);
  std::string bytes(matrix.inner() == 0 ? 0 : batches * matrix.batch_stride() * element_bytes,
                    '\xff');
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      for (int64_t column = 0; column < matrix.columns; ++column) {
        const int64_t offset = batch * matrix.batch_stride() + matrix.Offset(row, column);
        StoreElement(matrix.type, element(batch, row, column), &bytes[offset * element_bytes]);
      }
    }
  }
  return bytes;
}

int OfA(int64_t batch, int64_t row, int64_t k) { return (batch + row * 3 + k * k) % 7 - 2; }
int OfB(int64_t batch, int64_t k, int64_t column) { return (batch * 2 + k + column * 4) % 11 - 4; }

}  // namespace

Tensors SmallIntegerProduct(const Problem& problem) {
  const auto of_d = [&problem](int64_t batch, int64_t row, int64_t column) {
    int sum = 0;
    for (int64_t k = 0; k < problem.k(); ++k) sum += OfA(batch, row, k) * OfB(batch, k, column);
    return sum;
  };
  return {Bytes(problem.a, problem.batch, OfA), Bytes(problem.b, problem.batch, OfB),
          Bytes(problem.d, problem.batch, of_d)};
}

}  // namespace hone::test
