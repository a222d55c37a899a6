"""Users' CUDA kernels."""

import numpy as np
import pytest
from conftest import ROOT

import hone

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("There is no GPU.", allow_module_level=True)

pytestmark = pytest.mark.usefixtures("daemon")

# Each block reverses its part through dynamic shared memory, and adds it to `sums` in place.
SOURCE = """
#include <cuda_fp16.h>
__constant__ float table[4];
__device__ float offset;
template <int kThreads>
__global__ void mix(float* sums, const __half* x, int n) {
  extern __shared__ float staged[];
  const int i = blockIdx.x * kThreads + threadIdx.x;
  staged[kThreads - 1 - threadIdx.x] = i < n ? __half2float(x[i]) : 0;
  __syncthreads();
  if (i < n) sums[i] += staged[kThreads - 1 - threadIdx.x] * table[i % 4] + offset;
}
"""


@pytest.fixture
def devices():
    return "0"


def test_variables_templates_streams_and_graphs():
    n = 1000
    x = torch.arange(n, device="cuda").half()
    table, sums = torch.tensor([1.0, 2, 3, 4], device="cuda"), torch.ones(n, device="cuda")
    kernel = hone.tune_kernel(
        "mix<block_size_x>",
        SOURCE,
        n,
        [sums, x, np.int32(n)],
        {"block_size_x": [32, 128, 1024]},
        cmem_args={"table": table, "offset": np.float32(5)},
        smem_args={"size": "4 * block_size_x"},
        answer=[1 + x * table.repeat(n // 4) + 5, None, None],
        updates=[0],
    )
    with pytest.raises(ValueError, match="multiple of 256 bytes"):
        kernel(torch.ones(n + 4, device="cuda")[4:], x, n, table, 0)
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        table.fill_(2)
        kernel(sums, x, n, table, 0.25)
    stream.synchronize()
    assert torch.equal(sums, 1.25 + 2 * x.float())
    with torch.cuda.graph(graph):
        kernel(sums, x, n, table, -3.0)
    sums.zero_()
    table.fill_(1)
    graph.replay()
    assert torch.equal(sums, x.float() - 3)


def test_the_example(daemon):
    file, n = ROOT / "examples/kernels/stencil.json", 1001
    daemon("tune", "--kernel", file, f"--size=n={n}", "--trials=12")
    assert "wrong" not in daemon("trials", "--kernel", file, f"--size=n={n}")
    grid = torch.rand(n, n, device="cuda")
    out, expected = torch.empty_like(grid), grid.clone()
    around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    expected[1:-1, 1:-1] += 0.1 * (around - 4 * grid[1:-1, 1:-1])
    hone.load_kernel(file, sizes={"n": n})(out, grid, n, 0.1)
    torch.testing.assert_close(out, expected)
