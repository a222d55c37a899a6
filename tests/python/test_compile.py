"""The backend "hone": what it tunes and runs, and how it gets on with the rest of torch.compile."""

import functools
import io
import re
import warnings

import pytest
from compiled_models import (  # noqa: F401
    compiled,
    compiler,
    forget_graphs,
    hone_wins,
    problems,
    run_fallbacks_instead,
    sites,
)
from torch_models import Mlp, hits, nn, run_python, torch

import hone
import hone.torch
from hone import _client
from hone.torch._fused import op, tuning

pytestmark = pytest.mark.usefixtures("compiler")
F = nn.functional


def activated(x, weight):
    return F.linear(x, weight).relu()


def operands(m=5):
    return torch.randn(m, 16), torch.randn(24, 16)


def report():
    text = io.StringIO()
    hone.torch.report(text)
    return [re.split(r"  +", line.strip()) for line in text.getvalue().splitlines()]


def use_empty_caches(monkeypatch, folder):
    from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
    from torch._inductor.codecache import FxGraphCache

    for path in (FxGraphCache, AOTAutogradCache):
        monkeypatch.setattr(path, "_get_tmp_dir", functools.partial(str, folder / path.__name__))


@pytest.fixture
def tunings(compiler, monkeypatch):  # noqa: F811
    """The problems and keywords of each request."""
    requests, tune = [], _client.tune

    def spy(problems, **keywords):
        requests.append((list(problems), keywords))
        return tune(problems, **keywords)

    monkeypatch.setattr(_client, "tune", spy)
    return requests


@pytest.mark.usefixtures("hone_wins")
def test_the_first_call_tunes_all_of_a_graphs_problems_at_once(tunings):
    model, x = Mlp(), torch.randn(5, 16)
    function = compiled(model, options={"hone.budget_s": 7})
    with torch.no_grad():
        for _ in range(2):
            with hits(2):
                torch.testing.assert_close(function(x), model(x))
    ((asked, keywords),) = tunings
    assert {(each.n, each.parts, each.epilogue) for each in asked} == {
        (48, "24,24", "D = silu(acc.lo) * acc.hi"),
        (16, "", "D = acc + bias[n]"),
    }
    assert keywords == {"budget_s": 7, "progress": True}


@pytest.mark.parametrize("speedup", [0.5, 2.0])
def test_the_faster_runs_and_a_later_run_takes_the_same(tunings, monkeypatch, speedup):
    monkeypatch.setattr("hone.torch._fused.race.speedup", lambda *arguments: speedup)
    x, weight = operands()
    for _ in range(2):
        with hits(int(speedup > 1)):
            torch.testing.assert_close(compiled(activated)(x, weight), activated(x, weight))
        kernel = (
            ["cpu", ">2.00x"]
            if speedup > 1
            else ["Inductor", "hone's kernel had 0.50 of its speed"]
        )
        assert report()[1] == ["matmul", "forward", "5", "5x24x16 f32", "1", *kernel]
        forget_graphs()
        monkeypatch.delattr("hone.torch._fused.race.speedup", raising=False)
    assert len(tunings) == 1


@pytest.mark.parametrize(
    ("n", "speedups", "gain"),
    [(24, [1.5], ">1.50x"), (24, [0.9, 1.2], "1.20x"), (25, [1.2], "1.20x")],
)
def test_no_fallback_is_compiled_for_a_kernel_that_beats_the_aligned_product_alone(
    monkeypatch, n, speedups, gain
):
    x, weight = torch.randn(5, 16), torch.randn(n, 16)
    rivals, left = [], list(speedups)

    def speedup(spec, sizes, device, ours, theirs):
        rivals.append(theirs([x, weight.T])[0])
        return left.pop(0)

    monkeypatch.setattr("hone.torch._fused.race.speedup", speedup)
    for _ in range(2):  # The second run finds both verdicts.
        forget_graphs()
        op._fallback_of.cache_clear()
        is_timed = bool(left)
        with hits(1):
            compiled(activated)(x, weight)
        (site,) = sites()
        assert bool(site.fallback.find({})) == (is_timed and not gain.startswith(">"))
        assert report()[1][-1] == gain
    wanted = [F.linear(x, weight)] * (n == 24) + [activated(x, weight)] * (gain == "1.20x")
    torch.testing.assert_close(rivals, wanted)


@pytest.mark.usefixtures("hone_wins")
def test_a_fallback_whose_product_inductor_may_write_itself_is_always_timed():
    with torch._inductor.config.patch(coordinate_descent_tuning=True):
        compiled(activated)(*operands())
    assert report()[1][-1] == "2.00x"


def test_both_are_really_timed_and_the_random_numbers_are_left_alone():
    x, weight = operands()
    state = torch.get_rng_state()
    torch.testing.assert_close(compiled(activated)(x, weight), activated(x, weight))
    (site,) = sites()
    assert site.speedup > 0 and bool(site.config) == (site.speedup > 1)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.usefixtures("hone_wins")
def test_a_range_serves_a_dynamic_m_and_a_neighbour_serves_a_dynamic_k(tunings):
    layer = nn.Linear(16, 24, bias=False)
    function = compiled(lambda x: layer(x).tanh(), dynamic=True)
    for m in (9, 13, 10):
        x = torch.randn(m, 16)
        with hits(2):
            (gradient,) = torch.autograd.grad(function(x).sum(), layer.weight)
        expected = torch.autograd.grad(layer(x).tanh().sum(), layer.weight)[0]
        torch.testing.assert_close(gradient, expected)
    asked = [(p.min_m, p.m, p.k) for request, _ in tunings for p in request]
    assert asked == [(9, 16, 16), (0, 24, 16)]


def test_a_compiled_fallback_serves_many_sizes(monkeypatch):
    monkeypatch.setattr("hone.torch._fused.race.speedup", lambda *arguments: 0.5)
    weight = torch.randn(24, 16)
    function = compiled(lambda x: activated(x, weight))
    for m in (3, 5, 20):
        x = torch.randn(m, 16)
        torch._dynamo.mark_dynamic(x, 0)
        torch.testing.assert_close(function(x), activated(x, weight))
    assert len(sites()) == 3 and len({site.theirs.func for site in sites()}) == 1


def test_a_later_run_finds_a_fallback_in_inductors_cache_with_its_guards(monkeypatch, tmp_path):
    from torch._dynamo.utils import counters
    from torch._inductor import lowering

    from hone.torch._fused.fallback import Fallback

    monkeypatch.setattr("hone.torch._fused.race.speedup", lambda *arguments: 0.5)
    x, weight = operands()
    torch._dynamo.mark_dynamic(x, 0)
    compiled(activated)(x, weight)
    (site,) = sites()
    relu = lowering.lowerings[torch.ops.aten.relu.default]

    def only_for_few_rows(x):
        assert lowering.V.graph.sizevars.evaluate_expr(x.get_size()[0] < 10)
        return relu(x)

    monkeypatch.setitem(lowering.lowerings, torch.ops.aten.relu.default, only_for_few_rows)
    use_empty_caches(monkeypatch, tmp_path)
    for m, misses in ((5, 1), (7, 0)):
        counters.clear()
        fallback = Fallback(site.spec.computation(), site.device)
        with torch._inductor.config.patch(fx_graph_cache=True):
            fallback.compile({"m": m})
        assert counters["inductor"]["fxgraph_cache_miss"] == misses
        assert not counters["aot_autograd"]["autograd_cache_bypass"]
        assert fallback.find({"m": 10}) is None
        x = torch.randn(9, 16)
        torch.testing.assert_close(fallback.find({"m": 9})(x, weight.T)[0], activated(x, weight))


def test_a_bundle_replaces_tuning(hone_wins, tunings):  # noqa: F811
    x, weight = operands()
    compiled(activated)(x, weight)
    hone_wins("export", "kernels.hone")
    hone_wins.process.terminate()
    torch.compiler.reset()
    hone.configure(bundle="kernels.hone")
    with hits(1), warnings.catch_warnings(action="error", category=RuntimeWarning):
        both = compiled(lambda: (activated(x, weight), weight.T @ weight))()
    torch.testing.assert_close(both, (activated(x, weight), weight.T @ weight))
    assert len(tunings) == 1
    assert [row[-1] for row in report() if "Inductor" in row] == ["not tuned"]


def test_without_its_daemon_it_warns_and_runs_inductors_kernels(compiler):  # noqa: F811
    compiler.process.terminate()
    compiler.process.wait()
    x, weight = operands()
    with pytest.warns(RuntimeWarning, match="hone: "), hits(0):
        torch.testing.assert_close(compiled(activated)(x, weight), activated(x, weight))


class CountingPass(torch._inductor.custom_graph_pass.CustomGraphPass):
    products = 0

    def __call__(self, graph):
        CountingPass.products += sum(
            node.target is torch.ops.aten.mm.default for node in graph.nodes
        )

    def uuid(self):
        return "counting"


@pytest.mark.usefixtures("hone_wins")
@pytest.mark.parametrize("has_autograd_cache", [False, True])
def test_plain_options_keep_the_users_pass_and_both_caches(
    monkeypatch, tmp_path, has_autograd_cache
):
    use_empty_caches(monkeypatch, tmp_path)
    monkeypatch.setattr(CountingPass, "products", 0)
    x, weight = (each.requires_grad_() for each in operands())
    expected = torch.autograd.grad(activated(x, weight).sum(), (x, weight))
    with (
        torch._inductor.config.patch(fx_graph_cache=True),
        torch._functorch.config.patch(enable_autograd_cache=has_autograd_cache),
    ):
        for _ in range(2):
            forget_graphs()
            own = {"post_grad_custom_post_pass": CountingPass()}
            function = torch.compile(activated, options=hone.torch.inductor_options(options=own))
            with hits(3):
                gradients = torch.autograd.grad(function(x, weight).sum(), (x, weight))
            torch.testing.assert_close(gradients, expected)
            assert CountingPass.products == 3


@pytest.mark.usefixtures("hone_wins")
def test_it_takes_the_layers_of_a_patched_model():
    model, x = Mlp(), torch.randn(5, 16)
    expected = model(x)
    with torch.no_grad():
        torch.testing.assert_close(compiled(hone.torch.patch(model))(x), expected)
    assert {problem.parts for problem in problems()} == {"24,24", ""}


@pytest.mark.usefixtures("hone_wins")
def test_scaled_and_grouped_products_and_addends():
    a, b = (torch.randn(rows, 32).to(torch.float8_e4m3fn) for rows in (16, 48))
    scale, bias = torch.tensor(0.5), torch.randn(48).bfloat16()
    rows, experts = torch.randn(16, 32).bfloat16(), torch.randn(3, 48, 32).bfloat16()
    ends = torch.tensor([5, 5, 16], dtype=torch.int32)
    c, x, y = torch.randn(2, 4, 8), torch.randn(2, 4, 6), torch.randn(2, 6, 8)
    unread = torch.full((4, 8), torch.nan)

    def function():
        gate, up = torch._grouped_mm(rows, experts.mT, ends).chunk(2, -1)
        return (
            torch._scaled_mm(a, b.T, scale, scale, bias, out_dtype=torch.bfloat16).relu(),
            gate.sigmoid() * up,
            torch.baddbmm(c, x, y, alpha=2, beta=3),
            torch.addmm(unread, x[0], y[0], beta=0),
        )

    whole = compiled(function)
    torch.testing.assert_close(whole(), function(), rtol=2e-2, atol=5e-2)
    assert sum(bool(problem.epilogue) for problem in problems()) == 3
    run_fallbacks_instead()
    torch.testing.assert_close(whole(), function(), rtol=2e-2, atol=5e-2)


@pytest.mark.usefixtures("hone_wins")
def test_the_report_says_what_was_fused_and_why_the_rest_was_not():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.score = nn.Linear(16, 24), nn.Linear(24, 1)

        def forward(self, x):
            return self.score(self.first(x).relu().sin())

    with torch.no_grad():
        compiled(Model())(torch.randn(5, 16))
    rows = report()
    assert ["first", "forward", "add, relu", "sin: epilogues lack it"] in rows
    assert ["score", "forward", "addmm: it has one column"] in rows


@pytest.mark.usefixtures("hone_wins")
def test_nothing_is_fused_where_each_nodes_rounding_is_asked_for():
    x, weight = (each.bfloat16() for each in operands())
    compiled(activated, options={"emulate_precision_casts": True})(x, weight)
    assert [problem.epilogue for problem in problems()] == [""]


def test_matmul_compiles_without_a_break():
    x, weight = operands()
    bias, epilogue = (
        torch.randn(24).half(),
        "D: f16 = alpha * acc.lo * bias.hi[n]; top[m] = max(acc.hi)",
    )

    def function(x):
        top = torch.empty(len(x))
        d = hone.matmul(x.sin(), weight.T, epilogue=epilogue, bias=bias, top=top, alpha=2)
        return d + 1, top * 2

    hone.tune(hone.Problem.of(x, weight.T, epilogue=epilogue), max_trials=1)
    expected = function(x)
    with hits(1):
        torch.testing.assert_close(torch.compile(function, fullgraph=True)(x), expected)
    with pytest.raises(ValueError, match="needs a gradient"):
        torch.compile(function)(x.requires_grad_())


def test_the_cpp_wrapper_is_refused_by_name():
    with pytest.raises(Exception, match="cannot run under Inductor's cpp_wrapper"):
        torch.compile(activated, backend="hone", options={"cpp_wrapper": True})(*operands())
    with torch._inductor.config.patch(cpp_wrapper=True):
        assert hone.torch.inductor_options(options={"cpp_wrapper": False})
        with pytest.raises(ValueError, match="cpp_wrapper"):
            hone.torch.inductor_options()


def test_an_old_pytorch_and_a_bad_budget_are_named(monkeypatch):
    with pytest.raises(ValueError, match="budget_s: '1m'"):
        hone.torch.inductor_options(budget_s="1m")
    with pytest.raises(ValueError, match=r"no option 'hone\.budget'"):
        hone.torch.inductor_options(options={"hone.budget": 1})
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.11.0a0+git1"))
    assert hone.torch.inductor_options()
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.9.1"))
    with pytest.raises(RuntimeError, match=r"needs PyTorch 2\.11 or later, and this is 2\.9\.1"):
        hone.torch.inductor_options()


def test_one_line_with_no_import_serves_ddp_and_fsdp(tmp_path):
    output = run_python(f"""
        import copy, sys, torch
        from torch import nn
        from torch.distributed.fsdp import fully_shard

        address = "file://{tmp_path}/group"
        torch.distributed.init_process_group("gloo", address, rank=0, world_size=1)

        class Model(nn.Sequential):
            def forward(self, x):
                return self[1](self[0](x).tanh())

        plain, x = Model(nn.Linear(16, 16), nn.Linear(16, 16)), torch.randn(16, 16)
        mesh = torch.distributed.init_device_mesh("cpu", (1,))
        for wrap in nn.parallel.DistributedDataParallel, lambda m: fully_shard(m, mesh=mesh):
            model = copy.deepcopy(plain)
            model.compile(backend="hone", options={{"hone.budget_s": 0.1}})
            wrap(model)(x).sum().backward()
            expected = torch.autograd.grad(plain(x).sum(), plain.parameters())
            for each, wanted in zip(model.parameters(), expected):
                got = each.grad.full_tensor() if hasattr(each.grad, "full_tensor") else each.grad
                torch.testing.assert_close(got, wanted)
        sys.modules["hone.torch"].report()
    """)
    assert "backward" in output and "add, tanh" in output


def test_importing_hone_needs_nothing_of_the_compiler():
    run_python("""
        import sys, torch
        del torch.Tag.needs_exact_strides  # PyTorch 2.6 lacks it.
        import hone.torch
        assert "torch._inductor.compile_fx" not in sys.modules
    """)


@pytest.mark.usefixtures("hone_wins")
def test_a_capture_just_after_a_new_choice_still_runs_hones_kernel(monkeypatch, tmp_path):
    x, weight = torch.randn(8, 16), torch.randn(16, 16)
    compiled(lambda: (x @ weight).relu())()
    (site,) = sites()
    monkeypatch.setattr("hone.torch._fused.race.verdicts_folder", lambda: tmp_path / "none")
    tuning.settle({site: 1}, may_wait=False)
    assert site.config and not site.is_settled
