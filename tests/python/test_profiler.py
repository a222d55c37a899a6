"""Traces from PyTorch's own profiler, read as workloads."""

import pytest
from workloads import listed, run_workload

torch = pytest.importorskip("torch")

BIAS = "--epilogue 'D = acc + bias[n]'"
LINEAR = "--epilogue 'D = where(alpha == 0, 0, alpha * acc) + where(beta == 0, 0, beta * C[m,n])'"


def ones(*sizes, dtype=torch.bfloat16, device="cpu"):
    return torch.ones(sizes, dtype=dtype, device=device)


def trace(tmp_path, work, name="trace.json", record_shapes=True):
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, record_shapes=record_shapes) as profile:
        work()
    profile.export_chrome_trace(str(tmp_path / name))
    return tmp_path / name


def test_a_gzipped_training_run_under_autocast(tmp_path):
    layer = torch.nn.Linear(16, 24)

    def train():
        for _ in range(3):
            with torch.autocast("cpu"):
                x = torch.ones(2, 5, 16, requires_grad=True)
                torch.mm(layer(x).flatten(0, 1), torch.ones(24, 7)).exp().sum().backward()

    path = trace(tmp_path, train, "trace.json.gz")
    assert listed(path) == {
        f"10x24x16 {BIAS}": 3,
        "10x7x24 --layout rrr": 3,
        "10x24x7": 3,
        "10x16x24 --layout rrr": 3,
        "24x16x10 --layout crr": 3,
    }
    path.write_bytes(path.read_bytes()[:-100])
    assert "unexpected end of file" in run_workload(path).stderr


def test_each_operator(tmp_path):
    a, b = ones(32, 16), ones(48, 16).T
    a8, b8 = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
    one = torch.ones(())

    def work():
        torch.mm(ones(32, 64)[:, :16], b, out=ones(48, 32).T)
        torch.mm(a.to("meta"), b.to("meta"), out_dtype=torch.float32)
        torch.addmm(ones(32, 48), a, b)
        torch.addmm(ones(48), a, b, beta=0)
        torch._addmm_activation(ones(48), a, b, use_gelu=True)
        torch.bmm(ones(3, 32, 16).double(), ones(3, 16, 48).double())
        torch.bmm(ones(32, 3, 16).transpose(0, 1), ones(3, 16, 48))
        torch._int_mm(a.to(torch.int8), b.to(torch.int8))
        torch._scaled_mm(a8, b8, one, one, out_dtype=torch.float16)
        torch._grouped_mm(a, ones(2, 48, 16).mT, torch.tensor([16, 32], dtype=torch.int32))

    assert listed(trace(tmp_path, work)) == {
        "32x48x16 --layout rcc --lda 64": 1,
        "32x48x16 --out-dtype f32": 1,
        f"32x48x16 {LINEAR}": 1,
        "32x48x16": 1,
        "32x48x16 --epilogue 'D = gelu_tanh(acc + bias[n])'": 1,
        "32x48x16 --dtype f64 --layout rrr --batch 3": 1,
        "32x48x16 --layout rrr --batch 3 --lda 48"
        " ! no kernel takes batches that do not lie back to back": 1,
        "32x48x16 --dtype s8": 1,
        "32x48x16 --dtype e4m3 --out-dtype f16 --scaling tensor": 1,
        "32x48x16 --groups 2": 1,
    }


def test_a_trace_without_shapes_says_how_to_record_them(tmp_path):
    done = run_workload(trace(tmp_path, lambda: ones(2, 2) @ ones(2, 2), record_shapes=False))
    assert done.returncode == 2
    assert "record_shapes=True" in done.stderr
