"""Streams, graphs and fallbacks, which need a Hopper."""

import copy
import subprocess
import sys

import pytest
from torch_models import LLAMA_LAYERS, force_kernels, hits, llama, patched_copy

import hone

torch = pytest.importorskip("torch")
if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
    pytest.skip("There is no Hopper GPU.", allow_module_level=True)

pytestmark = pytest.mark.usefixtures("daemon")

# Its tiles' parts meet in scratch memory.
SPLIT_SHAPE = 128, 256, 8192
SPLIT_SPACE = "sm90:tile=128x128x64,swap_ab=0,split_tail=32"


@pytest.fixture
def devices():
    return "0"


def product(m, n, k):
    """A, B and their product, of integers so small that no sum rounds."""
    a, weight = (torch.randint(-2, 3, (rows, k), device="cuda").bfloat16() for rows in (m, n))
    return a, weight.T, (a.float() @ weight.T.float()).bfloat16()


def tune_split(daemon):
    shape = "x".join(map(str, SPLIT_SHAPE))
    assert "split_tail=32" in daemon("tune", shape, "--space", SPLIT_SPACE)


def capture(call):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    return graph, result


def test_two_streams_share_no_scratch(daemon):
    tune_split(daemon)
    lanes = [(torch.cuda.Stream(), *product(*SPLIT_SHAPE)) for _ in range(2)]
    wrong = torch.zeros(2, device="cuda")
    torch.cuda.synchronize()
    for _ in range(30):
        for i, (stream, a, b, expected) in enumerate(lanes):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(10_000_000)  # Both queues fill meanwhile, and then run at once.
                results = [hone.matmul(a, b) for _ in range(100)]
                wrong[i] += (torch.stack(results) != expected).sum()
    torch.cuda.synchronize()
    assert wrong.tolist() == [0, 0]
    assert hone.counts().hits == 6000


def test_a_graph_outlives_another_and_may_hold_a_first_ever_shape(daemon):
    tune_split(daemon)
    (a, b, _), (c, d, expected) = product(*SPLIT_SHAPE), product(*SPLIT_SHAPE)
    first = capture(lambda: hone.matmul(a, b))
    graph, result = capture(lambda: hone.matmul(c, d))
    first[0].replay()
    del first
    torch.cuda.empty_cache()
    graph.replay()
    assert torch.equal(result, expected)
    assert hone.counts().hits == 2


class Foreign:
    """An array of a library that lends hone no allocator."""

    def __init__(self, tensor):
        self.__dlpack_device__ = tensor.__dlpack_device__
        self.__dlpack__ = tensor.__dlpack__


def test_any_dlpack_array_runs_on_hones_own_pool(daemon):
    tune_split(daemon)
    a, b, expected = product(*SPLIT_SHAPE)
    out = torch.empty_like(expected)
    hone.matmul(Foreign(a), Foreign(b), out=Foreign(out))
    assert torch.equal(out, expected)


def test_a_miss_falls_back_on_cublaslt_even_as_the_first_call_of_a_capture(daemon):
    daemon.process.terminate()
    daemon.process.wait()
    script = """if True:
        import hone, torch
        a, b = torch.ones(24, 64, device="cuda"), torch.ones(64, 40, device="cuda")
        a, b, bias, graph = a.half(), b.half(), b[0].half(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = hone.matmul(a, b, epilogue="bias_relu", bias=bias)
        graph.replay()
        print(result.unique().tolist(), hone.counts().fallbacks)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[65.0] 1\n"


@pytest.mark.parametrize("promise", [{"epilogue": "swiglu"}, {"numerics": "batch-invariant"}])
def test_what_cublaslt_cannot_keep_is_refused(promise):
    with pytest.raises(hone.Error) as refusal:
        hone.matmul(*product(16, 64, 64)[:2], **promise)
    assert refusal.value.code == "FAILED_PRECONDITION"


def test_every_m_of_a_range_and_a_moved_pointer_are_right(daemon):
    daemon("tune", "1..65x264x512", "--families=sm90", "--trials=3")
    for m in range(1, 66):
        a, b, expected = product(m, 264, 512)
        assert torch.equal(hone.matmul(a, b), expected), m
    assert hone.counts().hits == 65
    moved = torch.cat([a.new_zeros(1), a.flatten()])[1:].view_as(a)
    assert torch.equal(hone.matmul(moved, b), expected)


def test_cupy_uses_its_current_stream():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        a, b = (cupy.random.randint(-2, 3, (72, 72)).astype("float16") for _ in range(2))
        hone.tune(hone.Problem.of(a, b), families=["sm90"], max_trials=2)
        assert (hone.matmul(a, b).get() == a.get() @ b.get()).all()
    assert hone.counts().hits == 1


@torch.no_grad()
@pytest.mark.parametrize("constant", [False, True])
def test_a_patched_model_runs_in_graphs_and_compiled(daemon, constant):
    layers = [torch.nn.Linear(256, 256) for _ in range(4)]
    model = torch.nn.Sequential(*layers).cuda().bfloat16()
    x = torch.randn(16, 256, device="cuda").bfloat16()
    with hone.torch.record(model, "workload.csv", constant_weights=constant):
        expected = model(x)
    daemon.force_on("workload.csv", "--families=sm90")
    patched = hone.torch.patch(copy.deepcopy(model), constant_weights=constant)
    graph, result = capture(lambda: patched(x))
    graph.replay()
    torch.testing.assert_close(result, expected, atol=4e-3, rtol=2e-2)
    compiled = torch.compile(patched, mode="reduce-overhead", fullgraph=True)
    for _ in range(3):
        assert torch.equal(compiled(x), result)
    assert hone.counts().fallbacks == 0


@pytest.fixture
def precision():
    yield torch.set_float32_matmul_precision
    torch.set_float32_matmul_precision("highest")


@torch.no_grad()
@pytest.mark.parametrize("compiled", [False, True])
def test_a_patched_layer_follows_the_tf32_setting(daemon, precision, compiled):
    layer, x = torch.nn.Linear(256, 128).cuda(), torch.randn(64, 256, device="cuda")
    exact = copy.deepcopy(layer).double()(x.double())
    patched = patched_copy(layer)
    if compiled:
        patched = torch.compile(patched, fullgraph=True, backend="aot_eager")

    def error():
        return float((patched(x) - exact).abs().max())

    force_kernels(daemon, layer, x, family="simt")
    with hits(1):
        assert error() < 2e-5
    precision("high")
    with hits(0):  # The choice for f32 would be many times slower than PyTorch's TF32.
        assert torch.equal(patched(x), layer(x))
    with hone.torch.record(layer, None) as calls:
        layer(x)
    assert [problem.a_dtype for problem in calls] == ["tf32"]
    force_kernels(daemon, layer, x, family="sm90")
    with hits(2):
        assert 2e-5 < error() < 1e-2
        torch.backends.cuda.matmul.allow_tf32 = False
        assert error() < 2e-5
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    with hits(1):
        assert 2e-5 < error() < 1e-2


@torch.no_grad()
@pytest.mark.parametrize("patched_first", [False, True])
def test_a_patched_model_runs_under_a_device_map(daemon, patched_first):
    accelerate = pytest.importorskip("accelerate")
    model, tokens = llama(), torch.arange(6, device="cuda")[None]
    expected = force_kernels(daemon, copy.deepcopy(model).cuda(), tokens, family="simt").logits
    if patched_first:
        hone.torch.patch(model)
    accelerate.dispatch_model(model, {"model": 0, "lm_head": "cpu"})
    assert model.lm_head.weight.is_meta
    if not patched_first:
        hone.torch.patch(model)
    with hits(LLAMA_LAYERS):
        torch.testing.assert_close(model(tokens).logits, expected)


def test_a_patched_layer_has_pytorchs_gradients_on_the_default_device(daemon):
    def results(each):
        y = each(x)
        return y, torch.autograd.grad(y.square().sum(), [x, *each.parameters()])

    with torch.device("cuda"):
        layer, x = torch.nn.Linear(64, 32), torch.randn(2, 8, 64, requires_grad=True)
        force_kernels(daemon, layer, x, family="simt")
        with hits(3):
            ours = results(patched_copy(layer))
    torch.testing.assert_close(ours, results(layer), atol=1e-4, rtol=1e-4)


def test_autocast_converts_a_patched_layers_weight_once_in_its_block(daemon):
    layer, x = torch.nn.Linear(64, 128, bias=False).cuda().eval(), torch.randn(8, 64).cuda().half()
    with torch.autocast("cuda"):
        expected = force_kernels(daemon, layer, x, family="sm90")
    hone.torch.patch(layer)
    profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU])
    with hits(3), profile, torch.no_grad(), torch.autocast("cuda"):
        outputs = [layer(x) for _ in range(3)]
    assert [event.name for event in profile.events()].count("aten::_to_copy") == 1
    torch.testing.assert_close(outputs, [expected] * 3, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("k_by_n", [False, True])
def test_all_three_products_of_a_step_under_autocast_are_hones(daemon, k_by_n):
    def step(each):
        with torch.autocast("cuda", torch.bfloat16):
            y = each(x)
        return y, torch.autograd.grad((y * slope).sum(), [x, *each.parameters()])

    conv1d = pytest.importorskip("transformers").Conv1D
    layer = (conv1d(192, 64) if k_by_n else torch.nn.Linear(64, 192)).cuda()
    x, slope = (torch.randint(-2, 3, (2, 40, n), device="cuda").float() for n in (64, 192))
    for parameter in layer.parameters():
        parameter.data.random_(-2, 3)
    x.requires_grad_()
    with torch.autocast("cuda", torch.bfloat16):
        force_kernels(daemon, layer, x, family="sm90")
    with hits(3):
        torch.testing.assert_close(step(patched_copy(layer)), step(layer), atol=0, rtol=0)
