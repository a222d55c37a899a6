"""Users' own kernels, on the CPU."""

import numpy as np
import pytest
from conftest import ROOT

import hone

pytestmark = pytest.mark.usefixtures("daemon")

AXPY = """
void axpy(float* y, const float* x, float a, int n) {
  for (int i = 0; i < n; i += STEP) y[i] += a * x[i];
}
"""


def axpy_arguments(n=64):
    x = np.arange(n, dtype=np.float32)
    return [np.ones_like(x), x, np.float32(2), np.int32(n)]


def tune_axpy(**keywords):
    arguments = axpy_arguments()
    keywords.setdefault("answer", [1 + 2 * arguments[1], None, None, None])
    keywords.setdefault("updates", [0])
    return hone.tune_kernel("axpy", AXPY, 64, arguments, {"STEP": [1, 2, 64]}, lang="C", **keywords)


def test_the_config_that_is_right_wins_and_runs_on_other_data(daemon):
    kernel = tune_axpy()
    assert kernel.config == {"STEP": 1}
    assert "arguments[0][1] is still 1 and should be 3" in daemon("trials", "--kernel", kernel.name)
    y, x = np.zeros((8, 8), np.float32), np.full(64, 3, np.float32)
    hone.load_kernel(name=kernel.name, device="cpu")(y, x, 0.5, 64)
    assert (y == 1.5).all()
    assert tune_axpy().choice == kernel.choice


def test_a_reference_config_and_restrictions():
    kernel = tune_axpy(answer=None, reference={"STEP": 2}, restrictions=["STEP > 1"])
    assert kernel.config == {"STEP": 2}


@pytest.mark.parametrize("by_reference", [False, True])
def test_an_output_of_zeros_does_not_hide_what_is_left_unwritten(daemon, by_reference):
    source = """void relu(float* out, const float* x) {
      for (int i = 0; i < 8; ++i) if (x[i] > 0 || !SKIPS) out[i] = x[i] > 0 ? x[i] : 0;
    }"""
    x = np.arange(-4, 4, dtype=np.float32)
    check = {"answer": [np.maximum(x, 0), None]}
    if by_reference:
        check = {"reference": {"SKIPS": False}, "writes": [0]}
    space = {"SKIPS": [False, True]}
    kernel = hone.tune_kernel("relu", source, 8, [np.zeros_like(x), x], space, lang="C", **check)
    assert "arguments[0][0] was not written" in daemon("trials", "--kernel", kernel.name)


def test_kernels_in_one_process_keep_their_own_static_data():
    def tuned(factor):
        source = f"""struct Table {{ static inline volatile float factor = {factor}; }};
        void fill(float* out) {{ out[0] = Table::factor; }}"""
        answer = [np.full(1, factor, np.float32)]
        return hone.tune_kernel("fill", source, 1, answer, {"X": [0]}, lang="C", answer=answer)

    outputs = np.zeros((2, 4), np.float32)
    for kernel, out in zip([tuned(2), tuned(5)], outputs, strict=True):
        kernel(out[:1])
    assert outputs[:, 0].tolist() == [2, 5]


def test_torch_tensors_are_tuned_on_and_written():
    torch = pytest.importorskip("torch")
    x = torch.arange(64.0)
    arguments = [torch.ones(64), x, torch.tensor(2.0), np.int32(64)]
    answer = [1 + 2 * x, None, None, None]
    kernel = hone.tune_kernel(
        "axpy", AXPY, 1, arguments, {"STEP": [1]}, lang="C++", answer=answer, updates=[0]
    )
    y = torch.zeros(64)
    kernel(y, x, 1, 64)
    assert torch.equal(y, x)
    assert y._version == 1
    with pytest.raises(ValueError, match="gradient"):
        kernel(y, x.requires_grad_(), 1, 64)


def test_a_launch_that_was_not_verified_is_refused():
    kernel = tune_axpy()
    y, x, a, n = axpy_arguments()
    frozen = y.copy()
    frozen.flags.writeable = False
    for arguments, error, text in [
        ((y, x, a), TypeError, "takes 4 arguments"),
        ((y, x, a, 63), ValueError, "was verified with"),
        ((y, x, a, 64.0), ValueError, "scalar of type int32"),
        ((y, x, a, 2**40), ValueError, "scalar of type int32"),
        ((y[:32], x, a, n), ValueError, "array of 64 float"),
        ((y, x.astype(np.int32), a, n), ValueError, "array of 64 float"),
        ((y, x.reshape(8, 8).T, a, n), ValueError, "contiguous"),
        ((y, np.zeros(65, np.float32)[1:], a, n), ValueError, "multiple of 16 bytes"),
        ((y, y, a, n), ValueError, "overlaps"),
        ((frozen, x, a, n), TypeError, "writable"),
    ]:
        with pytest.raises(error, match=text):
            kernel(*arguments)
    assert (y == 1).all()


@pytest.mark.parametrize(
    ("keywords", "error", "text"),
    [
        ({"answer": None}, ValueError, "give answer or reference"),
        ({"answer": [None]}, ValueError, "for each argument"),
        ({"answer": [np.ones(64), None, None, None]}, ValueError, "must be float32"),
        ({"answer": [np.zeros(3, np.float32), None, None, None]}, ValueError, "has 3 elements"),
        ({"answer": [np.ones(64, np.float32) * 7, None, None, None]}, hone.Error, "should be 7"),
        ({"updates": []}, hone.Error, "list it in updates"),
        ({"updates": [4]}, ValueError, "no argument at position 4"),
        ({"answer": None, "reference": {"STEP": 1}, "updates": []}, ValueError, "in writes"),
        ({"restrictions": lambda p: True}, TypeError, "must be texts"),
        ({"restrictions": [lambda p: True]}, TypeError, "must be texts"),
        ({"restrictions": ["__import__('os')"]}, ValueError, "__import__"),
        ({"compiler_options": ["-fplugin=x"]}, ValueError, "is not allowed"),
    ],
)
def test_bad_input_names_its_cause(keywords, error, text):
    with pytest.raises(error, match=text):
        tune_axpy(**keywords)


def test_a_file_that_the_command_line_tuned(daemon):
    file = ROOT / "examples/kernels/transpose.json"
    with pytest.raises(hone.Error, match="has no choice") as caught:
        hone.load_kernel(file, sizes={"n": 30})
    assert caught.value.code == "NOT_FOUND"
    daemon("tune", "--kernel", file, "--size=n=30", "--trials=2")
    matrix = np.random.default_rng(0).random((30, 30), np.float32)
    out = np.empty_like(matrix)
    hone.load_kernel(file, sizes={"n": 30})(out, matrix, 30)
    assert (out == matrix.T).all()
