"""`patch` leaves a module what it is: to its hooks, its copies and PyTorch's own tools."""

import copy
import gc
import pickle
import weakref

import pytest
from torch_models import Mlp, force_kernels, hits, nn, patched_copy, run_python, torch

import hone

parametrize = pytest.importorskip("torch.nn.utils.parametrize")
prune = pytest.importorskip("torch.nn.utils.prune")
checkpoint = pytest.importorskip("torch.utils.checkpoint")
flop_counter = pytest.importorskip("torch.utils.flop_counter")
pytestmark = pytest.mark.usefixtures("daemon")


@pytest.fixture
def x():
    return torch.randn(2, 3, 16)


@pytest.fixture
def model(daemon, x):
    model = Mlp()
    force_kernels(daemon, model, x)
    return model


def test_types_and_storage_stay_as_they_are():
    def facts():
        types = [type(each) for each in model.modules()]
        return repr(model), types, [(id(p), p.data_ptr()) for p in model.parameters()]

    model = Mlp()
    flat = nn.utils.parameters_to_vector(model.parameters()).detach().share_memory_()
    nn.utils.vector_to_parameters(flat, model.parameters())
    before = facts()
    hone.torch.patch(model)
    assert facts() == before
    flat.zero_()
    assert not any(p.any() for p in model.parameters())


@torch.no_grad()
def test_no_forward_is_run_or_skipped(model, x):
    class Counting(Mlp):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return super().forward(x)

    counting = hone.torch.patch(Counting())
    with hone.torch.record(counting, None), hits(6):
        assert counting.calls == 0
        counting(x), counting(x=x)
    assert counting.calls == 2


@torch.no_grad()
def test_other_models_and_layers_with_their_own_forward_are_left_alone(model, x):
    class Shifted(nn.Linear):
        def forward(self, input):
            return super().forward(input) + 1

    patched_copy(model)
    shifted = Shifted(16, 24, bias=False)
    with hits(0), pytest.warns(RuntimeWarning, match="Shifted has no nn.Linear"):
        model(x)
        assert torch.equal(patched_copy(shifted)(x), shifted(x))
    with pytest.raises(TypeError, match="not a torch"):
        hone.torch.patch(model.state_dict())


@torch.no_grad()
def test_global_and_own_hooks_see_every_layer(model, x):
    def seen_in(each):
        seen = []
        each.up.register_forward_hook(lambda *call: call[-1] + 1)
        with nn.modules.module.register_module_forward_hook(
            lambda module, _, output: seen.append((type(module), output))
        ):
            each(x)
        return zip(*seen, strict=True)

    with hits(3):
        (our_types, ours), (their_types, theirs) = seen_in(patched_copy(model)), seen_in(model)
    assert our_types == their_types
    torch.testing.assert_close(ours, theirs)


@torch.no_grad()
def test_each_copy_is_patched_and_uses_its_own_weights(model, x):
    layer = patched_copy(model.gate)
    copies = [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)), copy.copy(layer)]
    for each in [*copies, layer._replicate_for_data_parallel()]:
        each._parameters = {"weight": model.up.weight, "bias": None}
        with hits(1):
            torch.testing.assert_close(each(x), model.up(x))
    torch.testing.assert_close(layer(x), model.gate(x))


@torch.no_grad()
def test_a_saved_model_loads_without_hone_and_runs_its_kernels_once_it_is_imported(model, x):
    torch.save((patched_copy(model.gate), x, model.gate(x)), "saved.pt")
    script = """
        import sys, torch
        layer, x, expected = torch.load("saved.pt", weights_only=False)
        torch.testing.assert_close(layer(x), expected)
        print("hone" in sys.modules)
        import hone.torch
        torch.testing.assert_close(layer(x), expected)
        print(hone.counts().hits)"""
    assert run_python(script) == "False\n1\n"


def test_another_librarys_forward_is_not_bypassed():
    script = """
        import torch, warnings
        torch.nn.Linear.forward = lambda self, input: "theirs"
        import hone.torch
        with warnings.catch_warnings(record=True) as seen:
            print(hone.torch.patch(torch.nn.Linear(2, 2))(torch.ones(2)), seen[0].message)"""
    assert run_python(script).startswith("theirs another library has replaced nn.Linear.forward")


def test_a_dropped_model_is_freed_at_once(model, x):
    patched = patched_copy(model)
    gc.disable()
    try:
        with hone.torch.record(patched, None), hits(3 + 4):
            patched(x).sum().backward()
        alive = [weakref.ref(each) for each in (*patched.modules(), *patched.parameters())]
        del patched
        assert [each() for each in alive] == [None] * len(alive)
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_dynamic_quantisation_converts_every_layer(model, x):
    ours, theirs = (
        torch.ao.quantization.quantize_dynamic(each, {nn.Linear})
        for each in (patched_copy(model), model)
    )
    assert {type(each) for each in ours.children()} == {torch.ao.nn.quantized.dynamic.Linear}
    assert torch.equal(ours(x), theirs(x))


@torch.no_grad()
@pytest.mark.parametrize("patched_first", [False, True])
def test_parametrizations_and_pruning_take_effect(model, x, patched_first):
    def change(each):
        parametrize.register_parametrization(each.gate, "weight", nn.Tanh())
        prune.l1_unstructured(each.up, "weight", 0.5)
        return each

    patched = (
        change(patched_copy(model))
        if patched_first
        else hone.torch.patch(change(copy.deepcopy(model)))
    )
    reads = []
    patched.gate.parametrizations.weight.register_forward_hook(lambda *_: reads.append(1))
    with hits(3):
        torch.testing.assert_close(patched(x), change(model)(x))
    assert reads == [1]


def test_an_output_keeps_its_hooks_when_it_is_written_to(model, x):
    for layer, input in [(model.gate, x), (model.down, torch.randn(6, 24))]:
        hone.torch.patch(layer)
        with hits(1):
            output = layer(input)
        output.register_hook(lambda gradient: 0 * gradient)
        output.relu_().sum().backward()
        assert not layer.weight.grad.any()


def test_a_vectorised_jacobian_is_pytorchs(model, x):
    def jacobian(of):
        return torch.autograd.functional.jacobian(of, x, vectorize=True)

    torch.testing.assert_close(jacobian(patched_copy(model)), jacobian(model))


def test_flops_are_counted(model, x):
    def flops(each):
        with flop_counter.FlopCounterMode(display=False) as counter:
            each(x).sum().backward()
        return counter.get_flop_counts()

    assert flops(patched_copy(model)) == flops(model) != {}


def test_checkpoints_recompute_by_either_path(model, x):
    def selective():
        return checkpoint.create_selective_checkpoint_contexts([torch.ops.aten.mm.default])

    def gradients(each, **options):
        y = checkpoint.checkpoint(each, x, use_reentrant=False, **options)
        return torch.autograd.grad(y.square().sum(), [x, *each.parameters()])

    x.requires_grad_()
    patched, expected = patched_copy(model), gradients(model)
    with hits(3 + 3 + 4):
        torch.testing.assert_close(gradients(patched), expected)
    with hits(0):
        torch.testing.assert_close(gradients(patched, context_fn=selective), expected)
    with flop_counter.FlopCounterMode(display=False):
        y = checkpoint.checkpoint(patched, x, use_reentrant=False)
    with hits(3):
        found = torch.autograd.grad(y.square().sum(), [x, *patched.parameters()])
    torch.testing.assert_close(found, expected)
