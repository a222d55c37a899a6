"""A patched model gives PyTorch's answers and gradients, by hone's kernels wherever it can."""

import copy
import subprocess
import sys
from contextlib import nullcontext

import pytest
from conftest import ROOT
from torch_models import Mlp, force_kernels, hits, nn, patched_copy, run_python, torch

import hone

pytestmark = pytest.mark.usefixtures("daemon")


@pytest.fixture
def x():
    torch.manual_seed(1)
    return torch.randn(2, 3, 16)


@torch.no_grad()
def test_a_patched_model_keeps_its_keys_and_its_answers(daemon, x):
    model, other = Mlp(), Mlp()
    expected = force_kernels(daemon, model, x)
    patched = patched_copy(model)
    assert list(patched.state_dict()) == list(model.state_dict())
    with hits(12):
        torch.testing.assert_close(patched(x), expected)
        with torch.inference_mode(), torch.device("cpu"):
            torch.testing.assert_close(patched(x), expected)
        patched.load_state_dict(other.state_dict())
        torch.testing.assert_close(patched(x), other(x))
        torch.testing.assert_close(patched.double().float()(x), other(x))
    assert hone.counts().fallbacks == 0


@pytest.mark.filterwarnings("ignore:.*socket")
def test_pytorch_does_what_hone_has_no_choice_for(daemon, x):
    model = Mlp()
    patched = patched_copy(model)
    assert torch.equal(patched(x), model(x))
    assert patched(x[0]).grad_fn.name() == "AddmmBackward0"
    daemon.process.terminate()
    daemon.process.wait()
    assert torch.equal(patched(x[:1, :1]), model(x[:1, :1]))
    assert hone.counts().hits == 0


def outcome(layer, x, context):
    try:
        with context():
            y = layer(x())
    except (RuntimeError, TypeError) as error:
        return type(error), str(error)
    if y.is_nested:
        return [each.tolist() for each in y.unbind()]
    # Newer releases have no named tensors.
    names, unnamed = (y.names, y.rename(None)) if hasattr(y, "names") else ((), y)
    return type(y), y.dtype, names, y.shape, None if y.is_meta else unnamed.tolist()


class Tagged(torch.Tensor):
    pass


class Doubling(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        return 2 * result if function is nn.functional.linear else result


@pytest.mark.filterwarnings("ignore:.*(experimental|prototype)")
@pytest.mark.parametrize("gradients", [False, True])
def test_an_unusual_call_has_pytorchs_result_or_error(daemon, x, gradients, monkeypatch):
    layer = nn.Linear(16, 8)
    force_kernels(daemon, layer, x)
    patched = patched_copy(layer)
    inputs = {
        "subclass": lambda: x.as_subclass(Tagged),
        "negated": lambda: torch._neg_view(x),
        "zero": lambda: torch._efficientzerotensor(x.shape),
        "nested": lambda: torch.nested.nested_tensor([x[0], x[1]]),
        "sparse": lambda: x.flatten(0, 1).to_sparse(),
        "meta": lambda: x.to("meta"),
        "no rows": lambda: x[:0],
        "scalar": lambda: x.sum(),
        "another width": lambda: x[..., :15],
        "another type": lambda: x.double(),
        "no tensor": lambda: x.tolist(),
    }
    if hasattr(x, "refine_names"):
        inputs["named"] = lambda: x.refine_names("batch", "token", None)
    contexts = {"autocast": lambda: torch.autocast("cpu"), "mode": Doubling}
    with torch.set_grad_enabled(gradients), hits(0):
        for name, input in inputs.items():
            assert outcome(patched, input, nullcontext) == outcome(layer, input, nullcontext), name
        for name, context in contexts.items():
            assert outcome(patched, x.clone, context) == outcome(layer, x.clone, context), name
        for bias in (layer.bias.as_subclass(Tagged), torch.ones(1), torch.ones(16)[::2]):
            ours, theirs = (
                each(x, layer.weight, bias) for each in (hone.torch.linear, nn.functional.linear)
            )
            assert type(ours) is type(theirs)
            assert torch.equal(ours, theirs)
        monkeypatch.setattr(nn.functional, "linear", lambda *_: "replaced")
        assert patched(x) == "replaced"


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_forward_mode_and_transforms_are_pytorchs(daemon, x):
    def results(each):
        with torch.no_grad(), torch.autograd.forward_ad.dual_level():
            dual = each(torch.autograd.forward_ad.make_dual(x, x))
            tangent = torch.autograd.forward_ad.unpack_dual(dual).tangent
        jvp, jacobian = torch.func.jvp(each, (x,), (x,)), torch.func.jacrev(each)(x)
        return tangent, jvp, jacobian, torch.vmap(each)(x[None]), torch.func.functionalize(each)(x)

    model = Mlp()
    force_kernels(daemon, model, x)
    with hits(0):
        torch.testing.assert_close(results(patched_copy(model)), results(model), atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(16,), (6, 16), (2, 3, 16)])
def test_first_and_second_derivatives_are_pytorchs(daemon, shape):
    def derivatives(each):
        leaves = [x, *each.parameters()]
        first = torch.autograd.grad(each(x).mul_(2).square().sum(), leaves, create_graph=True)
        return first, torch.autograd.grad(sum(g.square().sum() for g in first), leaves)

    model, x = Mlp().double(), torch.randn(shape, dtype=torch.float64, requires_grad=True)
    force_kernels(daemon, model, x)
    # The first derivatives need a graph, and so are PyTorch's. The second take six products.
    with hits(3 + 6):
        torch.testing.assert_close(derivatives(patched_copy(model)), derivatives(model))


def test_a_weight_that_changes_before_the_backward_pass_is_noticed(daemon, x):
    layer = hone.torch.patch(nn.Linear(16, 8))
    force_kernels(daemon, layer, x)
    with hits(1):
        y = layer(x.requires_grad_())
    layer.weight.detach().zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_both_paths_save_the_same_tensors_so_a_checkpoint_may_mix_them(daemon, x):
    def saved(layer, input):
        tensors = []
        with torch.autograd.graph.saved_tensors_hooks(tensors.append, lambda _: None):
            layer(input)
        return tensors

    for bias in (False, True):
        layer = nn.Linear(16, 16, bias=bias)
        force_kernels(daemon, layer, x)
        for of_input, of_weight in [(True, True), (True, False), (False, True)]:
            layer.weight.requires_grad_(of_weight)
            x.requires_grad_(of_input)
            with hits(2):
                for input in (x, x.flatten(0, 1), x.transpose(0, 1)):
                    ours, theirs = saved(patched_copy(layer), input), saved(layer, input)
                    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


@torch.no_grad()
def test_the_cpus_reduced_precision_is_followed(daemon):
    layer, x = nn.Linear(64, 64), torch.randn(64, 64)
    exact = force_kernels(daemon, layer, x)
    try:
        for precision in ("high", "medium"):
            torch.set_float32_matmul_precision(precision)
            before, ours, theirs = hone.counts().hits, patched_copy(layer)(x), layer(x)
            if hone.counts().hits == before:
                assert torch.equal(ours, theirs)
            else:
                torch.testing.assert_close(theirs, exact)
                torch.testing.assert_close(ours, exact)
    finally:
        torch.set_float32_matmul_precision("highest")
    with hits(1):
        patched_copy(layer)(x)


def test_each_way_to_allow_tf32_is_read_even_when_they_are_mixed():
    script = """
        import torch
        from hone.torch._calls import gpu_rounds_f32 as rounds
        matmul = torch.backends.cuda.matmul
        assert not rounds()
        for allowed in (True, False):
            matmul.allow_tf32 = allowed
            assert rounds() == allowed
        for precision in ("medium", "high", "highest"):
            torch.set_float32_matmul_precision(precision)
            assert rounds() == (precision != "highest")
        for precision in ("tf32", "ieee", "none"):
            matmul.fp32_precision = precision
            assert rounds() == (precision == "tf32")
        torch.backends.fp32_precision = "tf32"
        print(rounds())"""
    assert run_python(script) == "True\n"


@torch.no_grad()
def test_constant_weights_select_their_own_choices(daemon, x):
    layer = nn.Linear(16, 8)
    with hone.torch.record(layer, "workload.csv", constant_weights=True) as calls:
        layer(x)
    assert [problem.constant for problem in calls] == ["b"]
    daemon.force_on("workload.csv", "--families=cpu")
    with hits(1):
        hone.torch.patch(copy.deepcopy(layer), constant_weights=True)(x)


def test_matmul_takes_tensors(x):
    weight = torch.randn(8, 16).bfloat16()
    x = x.bfloat16()
    hone.tune(hone.Problem.of(x, weight.T), families=["cpu"], max_trials=2)
    torch.testing.assert_close(hone.matmul(x, weight.T), (x.float() @ weight.T.float()).bfloat16())


def test_the_example_runs():
    command = [sys.executable, ROOT / "examples/pytorch_model.py"]
    output = subprocess.check_output(command, text=True)
    assert float(output.split("greatest difference:")[1].split()[0]) < 1e-5
