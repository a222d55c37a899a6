// One step of heat diffusion on an n by n grid, whose border keeps its values. A thread walks down
// `rows` cells of one column, and keeps the cells above and at its position in registers.
//
// hone defines block_size_x, block_size_y and rows.
__global__ void stencil(float* __restrict__ out, const float* __restrict__ in, int n, float rate) {
  const int x = blockIdx.x * block_size_x + threadIdx.x;
  const int first = (blockIdx.y * block_size_y + threadIdx.y) * rows;
  if (x >= n || first >= n) return;
  const auto at = [&](int y, int column) { return in[static_cast<size_t>(y) * n + column]; };
  float above = first > 0 ? at(first - 1, x) : 0;
  float here = at(first, x);
#pragma unroll
  for (int y = first; y < first + rows; ++y) {
    if (y >= n) return;
    const float below = y + 1 < n ? at(y + 1, x) : 0;
    const bool is_inside = x > 0 && x + 1 < n && y > 0 && y + 1 < n;
    const float flow = is_inside ? above + below + at(y, x - 1) + at(y, x + 1) - 4 * here : 0;
    out[static_cast<size_t>(y) * n + x] = here + rate * flow;
    above = here;
    here = below;
  }
}
