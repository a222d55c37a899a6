// Transposes an n by n matrix on the CPU, in tiles that fit the cache.
#include <algorithm>
#include <cstddef>

template <int kRows, int kColumns>
void Transpose(float* __restrict out, const float* __restrict in, int n) {
  const auto stride = static_cast<size_t>(n);
  for (int top = 0; top < n; top += kRows) {
    for (int left = 0; left < n; left += kColumns) {
      for (int x = left; x < std::min(left + kColumns, n); ++x) {
        for (int y = top; y < std::min(top + kRows, n); ++y) out[x * stride + y] = in[y * stride + x];
      }
    }
  }
}
