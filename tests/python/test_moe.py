"""`hone.moe`, against a loop over each token's experts in f64."""

import warnings

import pytest

import hone

torch = pytest.importorskip("torch")
functional = torch.nn.functional

EXPERTS, HIDDEN, WIDTH = 4, 256, 128
CLAMPED_GATE = """
g = minimum(acc.even + bias.even[b,n], 7)
D = (clamp(acc.odd + bias.odd[b,n], -7, 7) + 1) * g * sigmoid(1.702 * g)
"""


@pytest.fixture
def builder(daemon):
    """Its daemon builds a kernel for each miss. A warning would mean that none ran."""
    hone.configure(server=daemon.address)
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "hone:")
        yield daemon


def swiglu(product, expert):
    gate, up = product.chunk(2)
    return functional.silu(gate) * up


def by_loop(x, gate_up, down, ids, weights, activation=swiglu, down_bias=None):
    result = torch.zeros(x.shape, dtype=torch.float64)
    for token, row in enumerate(x.double()):
        for expert, weight in zip(ids[token].tolist(), weights[token], strict=True):
            if 0 <= expert < len(down):
                y = down[expert].double() @ activation(gate_up[expert].double() @ row, expert)
                result[token] += weight * (y if down_bias is None else y + down_bias[expert])
    return result


def layer_of(dtype, tokens=5):
    x = torch.randn(tokens, HIDDEN).to(dtype)
    gate_up = (torch.randn(EXPERTS, 2 * WIDTH, HIDDEN) / HIDDEN**0.5).to(dtype)
    down = (torch.randn(EXPERTS, HIDDEN, WIDTH) / WIDTH**0.5).to(dtype)
    return x, gate_up, down, torch.randint(-1, EXPERTS + 1, (tokens, 3)), torch.rand(tokens, 3)


def assert_near(got, wanted, share):
    assert got.shape == wanted.shape
    assert (got.double() - wanted).norm() <= share * wanted.norm()


def in_fp8_blocks(weight):
    blocks = weight.float().unflatten(-1, (-1, 128)).unflatten(1, (-1, 128))
    scales = blocks.abs().amax((2, 4), keepdim=True) / 448
    values = (blocks / scales).to(torch.float8_e4m3fn)
    packed = hone.pack(
        "fp8", weight=values.view(weight.shape), weight_scale_inv=scales[:, :, 0, :, 0]
    )
    return packed, (values.float() * scales).view(weight.shape)


def in_int4(weight):
    codes = torch.randint(16, weight.shape, dtype=torch.int32)
    scales = (torch.rand(*weight.shape[:2], weight.shape[2] // 32) / 40).bfloat16()
    words = (codes.unflatten(-1, (-1, 8)) << 4 * torch.arange(8)).sum(-1).int()
    tensors = {"weight_packed": words, "weight_scale": scales}
    packed = hone.pack(
        "compressed-tensors", group_size=32, weight_shape=torch.tensor(weight.shape), **tensors
    )
    return packed, (codes - 8) * scales.float().repeat_interleave(32, -1)


def in_mxfp4(weight):
    codes = torch.randint(16, weight.shape, dtype=torch.uint8)
    scales = torch.randint(120, 124, (*weight.shape[:2], weight.shape[2] // 32), dtype=torch.uint8)
    blocks = (codes[..., ::2] | codes[..., 1::2] << 4).unflatten(-1, (-1, 16))
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    values = torch.cat([magnitudes, -magnitudes])[codes.int()]
    exact = values * torch.exp2(scales - 127.0).repeat_interleave(32, -1)
    return hone.pack("mxfp4", blocks=blocks, scales=scales), exact


def quantised_case(pack):
    x, gate_up, down, ids, weights = layer_of(torch.bfloat16)
    (gate_up, exact_up), (down, exact_down) = pack(gate_up), pack(down)
    return (x, gate_up, down, ids, weights), by_loop(x, exact_up, exact_down, ids, weights)


def clamped_gate_case():
    x, gate_up, down, ids, weights = layer_of(torch.float32)
    bias, down_bias = 8 * torch.randn(EXPERTS, 2 * WIDTH), torch.randn(EXPERTS, HIDDEN)

    def activation(product, expert):
        product = product + bias[expert]
        gate, up = product[::2].clamp(max=7), product[1::2].clamp(-7, 7)
        return (up + 1) * gate * torch.sigmoid(1.702 * gate)

    arguments = x, gate_up.mT.contiguous(), down.mT.contiguous(), ids, weights
    words = {"activation": CLAMPED_GATE, "transposed": True, "bias": bias, "down_bias": down_bias}
    return arguments, words, by_loop(x, gate_up, down, ids, weights, activation, down_bias)


def test_any_tokens_and_ids_eagerly_and_compiled(builder):
    x, gate_up, down, ids, weights = layer_of(torch.bfloat16, tokens=6)
    ids[0], ids[1], ids[2, 0] = -1, 2, 2**32
    weights[0] = torch.nan
    result = hone.moe(x, gate_up, down, ids, weights)
    assert_near(result, by_loop(x, gate_up, down, ids, weights), 0.01)
    assert not result[0].any()

    def in_batches(x, ids, weights):
        return hone.moe(x.view(2, 3, -1), gate_up, down, ids.view(2, 3, 3), weights.view(2, 3, 3))

    compiled = torch.compile(in_batches, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x, ids, weights), result.view(2, 3, -1))
    assert torch.equal(hone.moe(x[3], gate_up, down, ids[3], weights[3]), result[3])
    assert hone.moe(x[:0], gate_up, down, ids[:0], weights[:0]).shape == (0, HIDDEN)


def test_a_call_with_no_tokens_asks_the_daemon_for_nothing(builder):
    x, gate_up, down, ids, weights = layer_of(torch.bfloat16, tokens=0)
    assert hone.moe(x, gate_up, down, ids, weights).shape == (0, HIDDEN)
    assert not builder("--json", "jobs")


def test_biases_and_a_clamped_gate_on_transposed_weights(builder):
    arguments, words, wanted = clamped_gate_case()
    assert_near(hone.moe(*arguments, **words), wanted, 1e-5)


@pytest.mark.parametrize(
    ("pack", "share"), [(in_fp8_blocks, 0.07), (in_int4, 0.01), (in_mxfp4, 0.01)]
)
def test_quantised_weights(builder, pack, share):
    arguments, wanted = quantised_case(pack)
    assert_near(hone.moe(*arguments), wanted, share)


def test_experts_whose_width_is_one_group(builder):
    x, gate_up, down, ids, weights = layer_of(torch.bfloat16)
    (gate_up, exact_up), (down, exact_down) = in_int4(gate_up[:, :64]), in_int4(down[..., :32])
    wanted = by_loop(x, exact_up, exact_down, ids, weights)
    assert_near(hone.moe(x, gate_up, down, ids, weights), wanted, 0.01)


def test_a_tuned_layer_runs_from_a_bundle(daemon):
    flags = "--dtype=f32 --groups=4 --topk=3 --epilogue=swiglu --trials=2"
    assert "up.tile" in daemon("tune", f"1..8x{2 * WIDTH}x{HIDDEN}", *flags.split())
    daemon("export", "layers.hone")
    hone.configure(bundle="layers.hone")
    arguments = layer_of(torch.float32)
    assert_near(hone.moe(*arguments), by_loop(*arguments), 1e-5)
    assert hone.counts().hits == 1


def test_without_a_kernel_it_warns_once_and_is_right(daemon):
    arguments, words, wanted = clamped_gate_case()
    with pytest.warns(RuntimeWarning, match="without a kernel"):
        assert_near(hone.moe(*arguments, **words), wanted, 1e-5)
    for pack in (in_fp8_blocks, in_int4, in_mxfp4):
        arguments, wanted = quantised_case(pack)
        assert_near(hone.moe(*arguments), wanted, 0.01)
    with pytest.raises(hone.Error, match="no kernel"):
        hone.moe(*arguments, numerics="batch-invariant")


def test_bad_input_is_named(daemon):
    x, gate_up, down, ids, weights = layer_of(torch.bfloat16)
    given = {"x": x, "gate_up": gate_up, "down": down, "topk_ids": ids, "topk_weights": weights}
    cases = [
        ({"x": x.double()}, "x is torch.float64"),
        ({"x": x.half()}, "give them one type"),
        ({"x": x[:, :64]}, "gate_up must be"),
        ({"topk_ids": ids[:2]}, r"\(\.\.\., topk\)"),
        ({"topk_ids": weights}, "give int32 or int64"),
        ({"down": down[0]}, "a matrix for each expert"),
        ({"down": down[:2]}, "down must be"),
        ({"down": down.mT.contiguous()}, "down must be"),
        ({"down": down.mT.contiguous().mT}, "both be contiguous"),
        ({"down": in_int4(down)[0]}, "both be packed"),
        ({"down": down.clone().requires_grad_()}, "down needs a gradient"),
        ({"down_bias": torch.zeros(EXPERTS, HIDDEN)}, "down_bias is torch.float32"),
        ({"activation": functional.silu}, "the text of an epilogue"),
        ({"activation": "relu"}, "down must be"),
        ({"activation": "D = acc.lo * g[n] * acc.hi"}, "reads g, so pass it"),
        ({"gain": weights}, "reads no tensor named gain"),
    ]
    for change, message in cases:
        with pytest.raises((ValueError, TypeError), match=message):
            hone.moe(**given | change)
