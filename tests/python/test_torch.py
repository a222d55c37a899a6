import copy
import pickle
import subprocess
import sys

import pytest
from conftest import ROOT

import hone

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.usefixtures("daemon")


class Mlp(nn.Module):
    def __init__(self, activation=nn.functional.silu):
        super().__init__()
        self.w1, self.w3 = (nn.Linear(16, 24, bias=False) for _ in range(2))
        self.w2 = nn.Linear(24, 16)
        self.activation = activation

    def forward(self, x):
        return self.w2(self.activation(self.w1(x)) * self.w3(x))


@pytest.fixture
def x():
    torch.manual_seed(1)
    return torch.randn(2, 3, 16)


def patched_copy(daemon, model, x):
    with hone.torch.record(model, "workload.csv"):
        model(x)
    daemon.force_on("workload.csv", "--families=cpu")
    return hone.torch.patch(copy.deepcopy(model))


@torch.no_grad()
def test_record_counts_what_the_patched_model_runs(daemon, x):
    model = nn.Sequential(Mlp(), Mlp())
    with hone.torch.record(model, "workload.csv") as calls:
        model(x)
    assert {(p.m, p.n, p.k, p.epilogue): count for p, count in calls.items()} == {
        (6, 48, 16, "D = silu(acc.lo) * acc.hi"): 2,
        (6, 16, 24, "bias"): 2,
    }
    assert "6x48x16" in daemon("workload", "workload.csv")


@torch.no_grad()
def test_a_patched_model_keeps_its_keys_and_its_answers(daemon, x):
    model = Mlp()
    patched = patched_copy(daemon, model, x)
    assert list(patched.state_dict()) == list(model.state_dict())
    torch.testing.assert_close(patched(x), model(x))
    assert (hone.counts().hits, hone.counts().fallbacks) == (2, 0)

    other = Mlp()
    patched.load_state_dict(other.state_dict())
    torch.testing.assert_close(patched(x), other(x))
    torch.testing.assert_close(patched.double().float()(x), other(x))
    assert hone.counts().hits == 6


@torch.no_grad()
def test_pytorch_does_what_hone_has_no_choice_for(daemon, x):
    model = Mlp()
    patched = hone.torch.patch(copy.deepcopy(model))
    assert torch.equal(patched(x), model(x))
    daemon.process.terminate()
    daemon.process.wait()
    assert torch.equal(patched(x[:1]), model(x[:1]))
    assert hone.counts().hits == 0


@torch.no_grad()
def test_an_mlp_that_computes_something_else_is_not_fused(daemon, x):
    model = Mlp(lambda gate: nn.functional.silu(gate) + 1)
    torch.testing.assert_close(patched_copy(daemon, model, x)(x), model(x))
    assert hone.counts().hits == 3


@torch.no_grad()
@pytest.mark.parametrize(
    "change",
    [
        lambda mlp: mlp.activation.register_forward_hook(lambda *seen: seen[-1] * 0),
        lambda mlp: setattr(mlp, "activation", nn.ReLU()),
        lambda mlp: setattr(mlp.activation, "approximate", "tanh"),
        lambda mlp: setattr(mlp.w1, "forward", lambda x: x.new_ones(2, 3, 24)),
    ],
)
def test_a_change_after_patching_takes_effect(x, change):
    model = Mlp(nn.GELU())
    patched = hone.torch.patch(copy.deepcopy(model))
    assert isinstance(patched, Mlp)
    change(model)
    change(patched)
    assert torch.equal(patched(x), model(x))


@torch.no_grad()
def test_copies_stay_fused(daemon, x):
    model = Mlp(nn.SiLU())
    patched = patched_copy(daemon, model, x)
    copies = [copy.deepcopy(patched), pickle.loads(pickle.dumps(patched)), patched]
    patched.load_state_dict(copy.deepcopy(model).state_dict(), assign=True)
    for each in copies:
        torch.testing.assert_close(each(x), model(x))
    assert (hone.counts().hits, hone.counts().fallbacks) == (6, 0)


def test_forward_mode_and_transforms_are_pytorchs(x):
    def derivatives(each):
        with torch.no_grad(), torch.autograd.forward_ad.dual_level():
            dual = each(torch.autograd.forward_ad.make_dual(x, x))
            tangent = torch.autograd.forward_ad.unpack_dual(dual).tangent
        return tangent, torch.func.jvp(each, (x,), (x,)), torch.func.jacrev(each)(x)

    model = Mlp()
    patched = hone.torch.patch(copy.deepcopy(model))
    torch.testing.assert_close(derivatives(patched), derivatives(model))


def test_gradients_are_pytorchs(daemon, x):
    model = Mlp()
    patched = patched_copy(daemon, model, x.requires_grad_())
    ours, theirs = (
        torch.autograd.grad(each(x).square().sum(), [x, *each.parameters()])
        for each in (patched, model)
    )
    torch.testing.assert_close(ours, theirs)
    assert hone.counts().hits == 3


@pytest.mark.parametrize(("training", "hits"), [(False, 2), (True, 3)])
@pytest.mark.parametrize("activation", [nn.functional.silu, nn.SiLU()])
def test_it_compiles_into_one_graph(daemon, x, training, hits, activation):
    model = Mlp(activation)
    with torch.set_grad_enabled(training):
        patched = patched_copy(daemon, model, x)
        compiled = torch.compile(patched, fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(compiled(x), model(x))
    assert hone.counts().hits == hits


def test_the_op_passes_pytorchs_own_checks(daemon, x):
    layer = nn.Linear(16, 8)
    patched_copy(daemon, layer, x)
    torch.library.opcheck(torch.ops.hone.linear, (x, layer.weight, layer.bias, False))
    assert hone.counts().hits > 0


def test_matmul_takes_tensors(x):
    weight = torch.randn(8, 16).bfloat16()
    x = x.bfloat16()
    hone.tune(hone.Problem.of(x, weight.T), families=["cpu"], max_trials=2)
    torch.testing.assert_close(hone.matmul(x, weight.T), (x.float() @ weight.T.float()).bfloat16())


def test_the_example_runs():
    command = [sys.executable, ROOT / "examples/pytorch_model.py"]
    output = subprocess.check_output(command, text=True)
    assert float(output.split("greatest difference:")[1].split()[0]) < 1e-5
