"""The backend "hone" with CUDA graphs and overlapped launches, which need a Hopper."""

import copy

import pytest
from compiled_models import compiled, compiler, distance, hone_wins, problems, sites  # noqa: F401
from torch_models import nn, torch

from hone.torch._fused import tuning

if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
    pytest.skip("There is no Hopper GPU.", allow_module_level=True)


@pytest.fixture
def devices():
    return "0"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(256)
        self.first, self.gate, self.up = (nn.Linear(256, 256, bias=False) for _ in range(3))
        self.down = nn.Linear(256, 256)

    def forward(self, x):
        h = self.norm(x + self.first(x))
        return self.down(nn.functional.silu(self.gate(h)) * self.up(h))


def blocks():
    """In bf16, and the same in f32."""
    model = Block().cuda().bfloat16()
    return model, copy.deepcopy(model).float()


def rows(count):
    return torch.randn(count, 256, device="cuda").bfloat16()


@pytest.mark.usefixtures("hone_wins")
@torch.no_grad()
def test_a_weight_that_was_just_written_is_not_read_early():
    x, weight = rows(8), rows(16384)
    first = compiled(lambda: x @ weight.T)
    later = compiled(lambda: x.sin() @ weight.T)
    for function, factor in ((first, x), (later, x.sin())):
        function()
        torch.cuda._sleep(200_000_000)  # All that follows is enqueued meanwhile.
        weight.fill_(1)
        results = [(weight.neg_(), function())[1] for _ in range(200)]
        expected = factor.float().sum(1, keepdim=True).expand(8, 16384)
        signs = torch.tensor([-1, 1] * 100, device="cuda")[:, None, None]
        torch.testing.assert_close(
            torch.stack(results).float(), signs * expected, rtol=0.02, atol=0.1
        )
    assert [(each.overlap, each.constant) for each in problems()] == [("on", ""), ("on", "b")]


@pytest.mark.usefixtures("compiler")
@torch.no_grad()
def test_graph_trees_with_a_dynamic_size_and_real_timing():
    model, precise = blocks()
    function = compiled(model, mode="reduce-overhead")
    for count in (20, 20, 20, 30, 30, 30, 20):
        x = rows(count)
        torch._dynamo.mark_dynamic(x, 0)
        assert distance(function(x), precise(x.float())) < 0.01
    assert len(sites()) == 6 and all(site.speedup > 0 for site in sites())
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


@pytest.mark.usefixtures("compiler")
@torch.no_grad()
def test_fallbacks_beside_a_norm_round_no_more_than_inductor(monkeypatch):
    monkeypatch.setattr(tuning, "_race", lambda *_: 0.5)
    x, gain, first, second = rows(512), rows(1)[0], rows(256) / 16, rows(256) / 16

    def block(x, gain, first, second):
        return nn.functional.rms_norm(x + x @ first, [256], gain) @ second

    inputs = x, gain, first, second
    precise = block(*(each.float() for each in inputs))
    ours, theirs = (distance(f(block)(*inputs), precise) for f in (compiled, torch.compile))
    assert [(site.config, site.spec.is_wide) for site in sites()] == [("", True)] * 2
    assert ours < 1.02 * theirs


@pytest.mark.usefixtures("hone_wins")
def test_training_under_graph_trees_sees_the_optimisers_writes():
    model, precise = blocks()
    function = compiled(model, mode="reduce-overhead")
    for _ in range(5):
        x = rows(64)
        for each, run, given in ((model, function, x), (precise, precise, x.float())):
            each.zero_grad()
            run(given).float().square().sum().backward()
        for own, other in zip(model.parameters(), precise.parameters(), strict=True):
            assert distance(own.grad, other.grad) < 0.02
            own.data.neg_()
            other.data.neg_()
    assert any(problem.constant for problem in problems())


@pytest.mark.usefixtures("hone_wins")
@torch.no_grad()
def test_a_first_call_inside_a_capture_tunes_nothing_and_is_right():
    x, weight = rows(8), rows(64)
    function = compiled(lambda given: (given @ weight.T).relu())
    torch._dynamo.mark_dynamic(x, 0)
    function(x)
    larger, graph = rows(100), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(larger)
    graph.replay()
    torch.testing.assert_close(result, (larger @ weight.T).relu())
    assert [bool(site.config) for site in sites()] == [True, False]


@pytest.mark.usefixtures("hone_wins")
def test_fp8_by_rows_and_groups():
    a, b = (rows(count).to(torch.float8_e4m3fn) for count in (32, 64))
    scales = torch.rand(32, 1, device="cuda"), torch.rand(1, 64, device="cuda")
    x, experts = rows(32), rows(3 * 64).view(3, 64, 256)
    ends = torch.tensor([5, 5, 32], dtype=torch.int32, device="cuda")

    def function():
        gate, up = torch._grouped_mm(x, experts.mT, ends).chunk(2, -1)
        return torch._scaled_mm(a, b.T, *scales, out_dtype=torch.bfloat16).relu(), gate.tanh() * up

    for got, wanted in zip(compiled(function)(), function(), strict=True):
        assert distance(got, wanted) < 0.01
    assert all(problem.epilogue for problem in problems())


@pytest.mark.usefixtures("hone_wins")
@pytest.mark.parametrize("backend", ["CUDNN_ATTENTION", "EFFICIENT_ATTENTION"])
@torch.no_grad()
def test_masked_attention_of_a_few_queries_is_two_products_alone(backend):
    query, keys, values = (rows(count).view(2, 4, -1, 64) for count in (6, 2000, 2000))
    mask = torch.rand(2, 1, 3, 1000, device="cuda") < 0.7
    attend = nn.functional.scaled_dot_product_attention
    precise = attend(query.float(), keys.float(), values.float(), mask)
    with nn.attention.sdpa_kernel(getattr(nn.attention.SDPBackend, backend)):
        function = compiled(lambda: attend(query, keys, values, mask))
        result, codes = torch._inductor.utils.run_and_get_code(function)
        assert distance(result, precise) < 1.1 * distance(
            attend(query, keys, values, mask), precise
        )
    assert len(problems()) == 2 and "= torch.ops.aten._scaled_dot_product" not in "".join(codes)


@pytest.mark.usefixtures("hone_wins")
@torch.no_grad()
def test_cudnn_reads_shared_heads_where_their_product_wrote_them():
    def attend(x, weight, mask):
        heads = (x @ weight).view(2, 200, 12, 64).transpose(1, 2)
        query, *others = heads.split([8, 2, 2], 1)
        repeated = (each.repeat_interleave(4, 1) for each in others)
        return nn.functional.scaled_dot_product_attention(query, *repeated, mask)

    x, weight = rows(400), rows(768).T / 16
    mask = torch.rand(200, 200, device="cuda") < 0.7
    precise = attend(x.float(), weight.float(), mask)
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.CUDNN_ATTENTION):
        result, codes = torch._inductor.utils.run_and_get_code(compiled(attend), x, weight, mask)
        assert distance(result, precise) < 1.1 * distance(attend(x, weight, mask), precise)
    assert "(2, 2, 200, 64), (153600, 64, 768, 1)" in "".join(codes)
