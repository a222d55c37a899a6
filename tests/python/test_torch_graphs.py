"""`torch.compile` runs hone's kernels, and every graph that is meant to be kept holds none."""

import pytest
from torch_models import Mlp, force_kernels, hits, nn, patched_copy, torch

import hone

make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
flop_counter = pytest.importorskip("torch.utils.flop_counter")
pytestmark = pytest.mark.usefixtures("daemon")


@pytest.fixture
def x():
    return torch.randn(2, 3, 16)


@pytest.fixture
def model(daemon, x):
    torch.compiler.reset()
    model = Mlp()
    force_kernels(daemon, model, x)
    return model


def compile_whole(model, **options):
    return torch.compile(model, fullgraph=True, backend="aot_eager", **options)


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_compiles_into_one_graph_with_pytorchs_gradients(model, x, dynamic):
    def results(each):
        y = each(x)
        return y, torch.autograd.grad(y.square().sum(), [x, *each.parameters()])

    x.requires_grad_()
    compiled = compile_whole(patched_copy(model), dynamic=dynamic)
    with hits(3):
        torch.testing.assert_close(results(compiled), results(model))
        torch.testing.assert_close(compiled(x[:, :2]), model(x[:, :2]))


@torch.no_grad()
def test_a_compiled_model_may_be_patched_later_or_be_one_layer(model, x):
    expected, compiled = model(x), compile_whole(model)
    with hits(0):
        torch.testing.assert_close(compiled(x), expected)
    hone.torch.patch(compiled)
    with hits(7):
        torch.testing.assert_close(compiled(x), expected)
        with torch.device("cpu"):
            torch.testing.assert_close(compiled(x), expected)
        compile_whole(model.gate)(x)


@pytest.mark.filterwarnings("ignore:.*global hooks")
def test_compiled_modes_and_transforms_are_pytorchs(model, x):
    def results(each):
        with torch.autocast("cpu"):
            narrow = compile_whole(each)(x)
        gradient = compile_whole(torch.func.grad(lambda x: each(x).sum()))(x)
        return narrow, gradient

    def flops(each):
        compiled = torch.compile(each, backend="eager")
        compiled(x)
        with flop_counter.FlopCounterMode(display=False) as counter:
            compiled(x)
        return counter.get_total_flops()

    patched = patched_copy(model)
    with hits(0):
        torch.testing.assert_close(results(patched), results(model))
    assert flops(patched) == flops(model) > 0


def test_dynamo_still_skips_an_unpatched_layer_after_a_graph_break(x):
    def broken(x):
        for layer in layers:
            torch._dynamo.graph_break()
            x = layer(x)
        return x

    def keep(graph, _):
        graphs.append(graph)
        return graph

    layers, graphs = [nn.Linear(16, 16) for _ in range(2)], []
    hone.torch.patch(nn.Linear(16, 16))
    torch.compile(broken, backend=keep)(x)
    assert graphs == []
    torch.compile(layers[0], backend=keep)(x)
    assert len(graphs) == 1


def test_the_op_passes_pytorchs_own_checks(model, x):
    layer = "name", False, False
    with torch.no_grad():
        arguments = x, model.gate.weight.detach(), None, *layer
        torch.library.opcheck(torch.ops.hone.linear_no_gradient, arguments)
    arguments = x.requires_grad_(), model.gate.weight, None, *layer
    torch.library.opcheck(torch.ops.hone.linear, arguments)
    torch.library.opcheck(torch.ops.hone.linear, (x, model.up.weight, torch.randn(24), *layer))
    assert hone.counts().hits > 0


CAPTURES = {
    "script": lambda model, x: torch.jit.script(model),
    "trace": lambda model, x: torch.jit.trace(model, x, check_trace=False),
    "fx": lambda model, x: torch.fx.symbolic_trace(model),
    "make_fx": lambda model, x: make_fx(model)(x),
    "export": lambda model, x: torch.export.export(model, (x,), strict=False).module(),
    "strict export": lambda model, x: torch.export.export(model, (x,), strict=True).module(),
    "dynamo export": lambda model, x: torch._dynamo.export(model)(x).graph_module,
}


def operations(captured):
    if isinstance(captured, torch.jit.ScriptModule):
        return [node.kind() for node in captured.inlined_graph.nodes()]
    return [(node.op, str(node.target)) for node in captured.graph.nodes]


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("name", CAPTURES)
def test_a_captured_graph_is_the_unpatched_models(model, x, name):
    for each in (model, model.gate):
        with hits(0):
            ours, theirs = (CAPTURES[name](m, x) for m in (patched_copy(each), each))
        assert operations(ours) == operations(theirs)
        torch.testing.assert_close(ours(x), each(x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_model_is_saved_and_loaded(model, x):
    torch.jit.script(patched_copy(model)).save("scripted.pt")
    with hits(0):
        assert torch.equal(torch.jit.load("scripted.pt")(x), model(x))
