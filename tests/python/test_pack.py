"""`hone.pack`, against the weights that each format's own library makes of its tensors."""

import pickle

import pytest
from checkpoints import assert_same_bits, compressed_weight, gptqmodel_weight, layer_of
from torch_models import torch

import hone

BF16, F16 = torch.bfloat16, torch.float16


@pytest.fixture
def builds(daemon):
    hone.configure(server=daemon.address)


def check(format, tensors, theirs, dtype, rounding=2.0, **settings):
    """`theirs` is the library's weight, whose values may be off by so many of its last places."""
    packed = hone.pack(format, **settings, **tensors)
    assert packed.shape == theirs.mT.shape
    assert_same_bits(packed.unpack(), tensors)
    x = torch.randn(*theirs.shape[:-2], 5, theirs.shape[-1]).to(dtype)
    wanted = x.double() @ theirs.double().mT
    size = x.double().square() @ theirs.double().square().mT
    bound = (
        rounding * torch.finfo(theirs.dtype).eps * size.sqrt()
        + torch.finfo(dtype).eps * wanted.abs()
    )
    bound += 1e-5 * size.sqrt()
    own = packed._operands(dtype, "off")
    by_widening = packed._in_order(x).double() @ own.dequantised(torch.float64)
    for got in (hone.matmul(x, packed, quantise="off"), by_widening):
        assert ((got.double() - wanted).abs() <= bound).all()
    return hone.Problem.of(x, packed)


@pytest.mark.usefixtures("builds")
@pytest.mark.parametrize(
    ("method", "k", "settings", "fields"),
    [
        ("gptq", 256, {"group": 128, "symmetric": True}, ("u4", "group:128", "")),
        ("gptq", 352, {"group": 128}, ("u4", "group:128", "on")),
        ("gptq", 192, {"group": 128, "bits": 8}, ("s8", "group:128", "on")),
        ("gptq_v2", 160, {"group": 64, "act_order": True}, ("u4", "group:64", "on")),
        ("gptq_v2", 96, {"group": -1}, ("u4", "row", "on")),
        ("awq", 256, {"group": 64}, ("u4", "group:64", "on")),
    ],
)
def test_gptq_and_awq(method, k, settings, fields):
    tensors, theirs = gptqmodel_weight(method, 64, k, **settings)
    given = {"bits": settings.get("bits", 4), "group_size": settings["group"]}
    problem = check(method, tensors, theirs, F16, **given)
    assert (problem.b_dtype, problem.scaling, problem.zero_points) == fields
    assert (problem.scale_dtype, problem.interleaved) == ("f16", "on")


def integers(bits, group, symmetric=True):
    strategy = {"strategy": "group", "group_size": group} if group else {"strategy": "channel"}
    return {"weights": {"num_bits": bits, "type": "int", "symmetric": symmetric, **strategy}}


@pytest.mark.usefixtures("builds")
@pytest.mark.parametrize(
    ("scheme", "n", "k", "settings", "fields"),
    [
        ("W4A16", 40, 256, {"group_size": 128}, ("u4", "group:128")),
        (integers(4, 32, symmetric=False), 37, 96, {"group_size": 32}, ("u4", "group:32")),
        (integers(4, None, symmetric=False), 37, 50, {}, ("u4", "row")),
        (
            integers(8, 32, symmetric=False),
            38,
            64,
            {"bits": 8, "group_size": 32},
            ("s8", "group:32"),
        ),
        ("W8A8", 40, 72, {}, ("s8", "row")),
        ("FP8", 40, 64, {}, ("e4m3", "tensor")),
        ("FP8_DYNAMIC", 40, 64, {}, ("e4m3", "row")),
        ("FP8_BLOCK", 200, 304, {}, ("e4m3", "block")),
        ("NVFP4A16", 40, 80, {}, ("nvfp4", "tensor")),
        ("MXFP4A16", 40, 96, {}, ("mxfp4", "")),
    ],
)
def test_compressed_tensors(scheme, n, k, settings, fields):
    tensors, theirs = compressed_weight(scheme, n, k, BF16)
    problem = check("compressed-tensors", tensors, theirs, BF16, **settings)
    assert (problem.b_dtype, problem.scaling) == fields


@pytest.mark.usefixtures("builds")
def test_modelopts_nvfp4():
    pytest.importorskip("modelopt")
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    weight, scales, of_tensor = NVFP4QTensor.quantize(layer_of(40, 96, F16).weight, 16)
    theirs = weight.dequantize(scale=scales, double_scale=of_tensor, block_sizes={-1: 16})
    tensors = {
        "weight": weight._quantized_data,
        "weight_scale": scales,
        "weight_scale_2": of_tensor,
    }
    check("modelopt", tensors | {"input_scale": torch.tensor(0.1)}, theirs, F16)


@pytest.mark.usefixtures("builds")
def test_mxfp4_experts_as_transformers_reads_them():
    mxfp4 = pytest.importorskip("transformers.integrations.mxfp4")
    torch.manual_seed(0)
    blocks = torch.randint(256, (3, 24, 3, 16), dtype=torch.uint8)
    scales = torch.randint(118, 130, (3, 24, 3), dtype=torch.uint8)
    theirs = mxfp4.convert_moe_packed_tensors(blocks, scales).mT
    check("mxfp4", {"blocks": blocks, "scales": scales}, theirs, BF16, rounding=0)

    x, ends = torch.randn(7, 96).to(BF16), torch.tensor([2, 2, 7], dtype=torch.int32)
    got = hone.matmul(x, hone.pack("mxfp4", blocks=blocks, scales=scales), offsets=ends)
    torch.testing.assert_close(got, torch.cat([x[:2] @ theirs[0].T, x[2:] @ theirs[2].T]))


def rounded_to_fp8(x, width):
    """As DeepSeek-V3 quantises its activations."""
    parts = [each.float() for each in x.split(width, -1)]
    scales = [each.abs().amax(-1, True) / 448 for each in parts]
    pairs = zip(parts, scales, strict=True)
    return torch.cat(
        [(part / scale).to(torch.float8_e4m3fn).float() * scale for part, scale in pairs], -1
    )


@pytest.mark.usefixtures("builds")
@pytest.mark.parametrize("scaling", ["block", "row", "tensor"])
def test_fp8_is_read_where_it_lies_and_its_input_is_quantised(scaling):
    fp8 = pytest.importorskip("transformers.integrations.finegrained_fp8")
    torch.manual_seed(0)
    weight, x = (
        (50 * torch.randn(200, 304)).to(torch.float8_e4m3fn),
        torch.randn(2, 3, 304).to(BF16),
    )
    tensors = {
        "weight": weight,
        "weight_scale_inv": torch.rand((2, 3) if scaling == "block" else ()),
    }
    rounded = rounded_to_fp8(x, 128 if scaling == "block" else 304)
    if scaling == "tensor":
        tensors["activation_scale"] = torch.tensor(2**-8)
        rounded = (x.float() * 2**8).clamp(-448, 448).to(torch.float8_e4m3fn).float() / 2**8
    block = [128, 128] if scaling == "block" else None
    theirs = fp8._dequantize_fp8_weight(weight, tensors["weight_scale_inv"], block, torch.float32)
    packed = hone.pack("fp8", **tensors)
    assert packed.unpack()["weight"].data_ptr() == weight.data_ptr()
    assert hone.Problem.of(x, packed).scaling == scaling
    for multiply in (hone.matmul, torch.compile(hone.matmul, backend="aot_eager", fullgraph=True)):
        torch.testing.assert_close(
            multiply(x, packed), (rounded @ theirs.T).to(BF16), rtol=0.01, atol=0.1
        )


@pytest.mark.usefixtures("builds")
def test_f16_near_overflow():
    """Each weight and each result is within f16's range, but a code times a scale is not."""
    tensors, _ = gptqmodel_weight("gptq_v2", 32, 64, group=32)
    tensors["scales"][...] = 12000
    packed = hone.pack("gptq_v2", **tensors)
    weight = packed._operands(F16).dequantised(torch.float32)
    assert 40000 < weight.abs().max() < 65504
    x = torch.cat([torch.eye(64), torch.eye(64) - torch.eye(64).roll(1, 0)]).half()
    wanted = (x.float() @ weight).half()
    assert wanted.isinf().any() and torch.equal(hone.matmul(x, packed), wanted)


@pytest.mark.usefixtures("builds")
def test_scales_of_another_type_than_the_activations():
    tensors, theirs = gptqmodel_weight("awq", 32, 64, group=32)
    assert check("awq", tensors, theirs, BF16, group_size=32).scale_dtype == ""
    packed = hone.pack("awq", group_size=32, dtype=BF16, **tensors)
    assert hone.Problem.of(torch.empty(1, 64, dtype=BF16), packed).scale_dtype == "bf16"
    assert_same_bits(pickle.loads(pickle.dumps(packed.to("cpu"))).unpack(), tensors)


def test_bad_tensors_are_named():
    awq, _ = gptqmodel_weight("awq", 32, 192, group=64)
    gptq, _ = gptqmodel_weight("gptq", 32, 64, group=32, bits=8)
    uneven = gptq | {"g_idx": (torch.arange(64) % 3 > 0).int().flip(0)}
    fp8 = {"weight": torch.zeros(256, 256, dtype=torch.float8_e4m3fn)}
    for format, tensors, cause in [
        ("ggml", awq, "no format 'ggml'; it has gptq"),
        ("awq", awq, "give the checkpoint's size"),
        ("awq", awq | {"group_size": 128}, r"scales has the shape \(3, 32\), where"),
        ("awq", {"qweight": awq["qweight"]}, "needs the tensor scales"),
        ("awq", awq | {"bias": torch.zeros(32)}, "would ignore bias"),
        ("awq", awq | {"qweight": awq["qweight"].T}, "version gemm"),
        ("gptq", gptq, "with bits=4"),
        ("gptq", gptq | {"bits": 3}, "4 or 8 bits"),
        ("gptq", uneven | {"bits": 8}, "act-order|scales has the shape"),
        ("fp8", fp8 | {"weight_scale_inv": torch.ones(4, 4)}, "one for each 128 by 128"),
        ("fp8", {"weight": torch.zeros(4, 4), "weight_scale": torch.ones(1)}, "not float8_e4m3fn"),
    ]:
        with pytest.raises(ValueError, match=cause):
            hone.pack(format, **tensors)
    packed = hone.pack("awq", group_size=64, **awq)
    with pytest.raises(ValueError, match='True is not "on" or "off"'):
        hone.matmul(torch.zeros(1, 192).half(), packed, quantise=True)
    with pytest.raises(TypeError, match="bf16 or f16"):
        hone.matmul(torch.zeros(1, 192), packed)
    with pytest.raises(ValueError, match=r"\(1, 190\), and the packed weight \(192, 32\)"):
        hone.matmul(torch.zeros(1, 190).half(), packed)


def test_an_untuned_weight_waits_for_one_kernel_that_serves_every_m(daemon):
    tensors, theirs = gptqmodel_weight("awq", 32, 64, group=32)
    packed, x = hone.pack("awq", group_size=32, **tensors), torch.randn(9, 64).half()
    with pytest.raises(hone.Error, match="no kernel for"):
        hone.matmul(x, packed)
    hone.configure(server=daemon.address)
    for rows in (x, x[:3]):
        torch.testing.assert_close(hone.matmul(rows, packed), rows @ theirs.T, rtol=0.01, atol=0.01)
    assert hone.counts().refusals == 0 and hone.counts().fallbacks > 0
