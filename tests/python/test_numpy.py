import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import hone

pytestmark = pytest.mark.usefixtures("daemon")
random = np.random.default_rng(1)


def integers(*shape, dtype=np.float32):
    """So small that every order of summation gives the same bits."""
    return random.integers(-3, 4, shape).astype(dtype)


def tune(a, b, **fields):
    [choice] = hone.tune(hone.Problem.of(a, b, **fields), families=["cpu"], max_trials=2).values()
    return choice


def test_the_package_is_the_installed_one_and_is_typed():
    folder = Path(hone.__file__).parent
    assert ROOT / "client" not in folder.parents
    assert (folder / "py.typed").exists()
    assert (folder / "_core.pyi").exists()


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (integers(5, 7), integers(7, 9)),
        (integers(7, 5).T, integers(9, 7).T),
        (integers(5, 20)[:, 3:10], integers(7, 12)[:, 1:10]),
        (integers(2, 3, 7, dtype=np.float16), integers(7, 9, dtype=np.float16)),
        (integers(4, 5, 7, dtype=np.float64), integers(4, 7, 9, dtype=np.float64)),
        (integers(7), integers(7, 9)),
        (integers(5, 0), integers(0, 9)),
    ],
)
def test_a_tuned_product_is_numpys(a, b):
    assert tune(a, b).match == "exact"
    np.testing.assert_array_equal(hone.matmul(a, b), a @ b, strict=True)
    assert hone.counts().hits == 1


def test_an_empty_product_needs_no_kernel(daemon):
    hone.configure(server=daemon.address)
    assert hone.matmul(integers(0, 7), integers(7, 9)).shape == (0, 9)
    assert not daemon("--json", "jobs")


def test_operands_and_outputs_go_by_name():
    a, b, bias, c = integers(5, 7), integers(7, 9), integers(9), integers(5, 9)
    epilogue = "D = relu(alpha * acc + bias[n]) + C[m,n]; total[m] = sum(D)"
    tune(a, b, epilogue=epilogue)
    expected = np.maximum(2 * a @ b + bias, 0) + c
    total = np.empty(5, np.float32)
    assert hone.matmul(a, b, epilogue=epilogue, out=c, alpha=2, bias=bias, C=c, total=total) is c
    np.testing.assert_array_equal(c, expected)
    np.testing.assert_array_equal(total, expected.sum(1))


def test_a_slice_of_a_wider_array_keeps_its_neighbours():
    a, b, wide = integers(5, 7), integers(7, 9), np.full((5, 16), 99, np.float32)
    tune(a, b, out=wide[:, 3:12])
    hone.matmul(a, b, out=wide[:, 3:12])
    np.testing.assert_array_equal(wide, np.pad(a @ b, ((0, 0), (3, 4)), constant_values=99))


def test_bad_input_names_its_cause():
    a, b = integers(4, 4), integers(4, 4)
    for error, cause, call in [
        (ValueError, "shapes", lambda: hone.matmul(a, integers(5, 4))),
        (ValueError, "make it contiguous", lambda: hone.matmul(integers(8, 8)[::2, ::2], b)),
        (ValueError, "type that hone lacks", lambda: hone.matmul(a.astype(np.int64), b)),
        (ValueError, "overlaps", lambda: hone.matmul(a, b, out=a)),
        (ValueError, "out has the shape", lambda: hone.matmul(a, b, out=integers(3, 4))),
        (ValueError, "bias is missing", lambda: hone.matmul(a, b, epilogue="bias")),
        (ValueError, "no operand", lambda: hone.matmul(a, b, bias=integers(4))),
        (ValueError, "must hold", lambda: hone.matmul(a, b, epilogue="bias", bias=integers(3))),
        (ValueError, "epilogue", lambda: hone.matmul(a, b, epilogue="D = (")),
        (ValueError, "m", lambda: hone.lookup(hone.Problem(-1, 4, 4))),
        (TypeError, "DLPack", lambda: hone.matmul(a, [[1.0]])),
        (TypeError, "hone.Problem", lambda: hone.tune([(4, 4, 4)])),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_a_miss_is_refused_on_the_cpu_and_tuned_in_the_background(daemon):
    hone.configure(server=daemon.address)
    a, b = integers(5, 7), integers(7, 9)
    with pytest.raises(hone.Error, match="no kernel") as refusal:
        hone.matmul(a, b)
    assert refusal.value.code == "FAILED_PRECONDITION"
    deadline = time.monotonic() + 120
    while hone.lookup(hone.Problem.of(a, b)).match != "exact":
        assert time.monotonic() < deadline
        time.sleep(0.1)
        hone.refresh()
    np.testing.assert_array_equal(hone.matmul(a, b), a @ b)


def test_a_range_serves_every_m_from_a_bundle_with_no_daemon(daemon):
    b = integers(7, 9)
    tune(integers(20, 7), b, min_m=1)
    daemon("export", "model.hone")
    daemon.process.terminate()
    daemon.process.wait()
    hone.configure(bundle="model.hone")
    for m in range(1, 21):
        a = integers(m, 7)
        np.testing.assert_array_equal(hone.matmul(a, b), a @ b)
        assert hone.lookup(hone.Problem.of(a, b)).match == "range"
    with pytest.raises(hone.Error, match="bundle"):
        tune(a, b)


def test_the_grpc_example_runs_on_stubs_from_the_proto(daemon):
    pytest.importorskip("grpc_tools")
    protos = sorted((ROOT / "proto/hone/v1").glob("*.proto"))
    protoc = ["-m", "grpc_tools.protoc", f"-I{ROOT}/proto", "--python_out=.", "--grpc_python_out=."]
    subprocess.run([sys.executable, *protoc, *protos], check=True)
    command = [sys.executable, ROOT / "examples/grpc_client.py", daemon.address]
    assert "MATCH_EXACT" in subprocess.check_output(command, text=True, env={"PYTHONPATH": "."})
