"""Quantised checkpoints as `transformers` loads them, under `repack`, `patch` and the backend."""

import copy
import io
import json
import sys
import weakref

import pytest
from checkpoints import assert_same_bits, llama, save_llama
from compiled_models import compiled, compiler, distance  # noqa: F401
from torch_models import nn, torch

import hone
import hone.torch

transformers = pytest.importorskip("transformers")
TOKENS = torch.arange(12).view(2, 6)
BF16 = torch.bfloat16


def load(folder, **keywords):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, device_map="cpu", **keywords)


@torch.no_grad()
def logits(model):
    return model(TOKENS, use_cache=False).logits


def report():
    hone.torch.report(text := io.StringIO())
    return text.getvalue()


def listed(daemon, workload, *flags):
    lines = daemon("--json", "workload", workload, *flags).splitlines()
    return {json.dumps(json.loads(line)["problem"], sort_keys=True) for line in lines}


@pytest.mark.parametrize(
    ("method", "settings", "tolerance"),
    [
        ("gptq", {"symmetric": True}, 0.003),
        ("gptq_v2", {"act_order": True}, 0.003),
        ("awq", {}, 0.003),
        ("W4A16_ASYM", {"dtype": BF16}, 0.02),
        ("NVFP4A16", {"dtype": BF16}, 0.02),
        ("FP8_DYNAMIC", {"dtype": BF16}, 0.05),
        ("W8A8", {"dtype": BF16}, 0.03),
    ],
)
def test_a_repacked_model_is_the_loaded_one(
    daemon, tmp_path, monkeypatch, method, settings, tolerance
):
    monkeypatch.setenv("HONE_PYTHON", sys.executable)
    hone.configure(server=daemon.address)
    saved = save_llama(tmp_path / "saved", method, **settings)
    wanted, model = logits(load(tmp_path / "saved")), load(tmp_path / "saved")
    old = weakref.ref(model.model.layers[0].mlp.down_proj)
    assert hone.torch.repack(model) is model and old() is None
    with hone.torch.record(model, tmp_path / "run.csv"):
        assert distance(logits(model), wanted.double()) < tolerance
    assert hone.counts().fallbacks + hone.counts().hits >= 7 and not hone.counts().refusals
    flags = "--forms=patch", f"--tokens={TOKENS.numel()}"
    assert listed(daemon, tmp_path / "run.csv") == listed(daemon, tmp_path / "saved", *flags)

    assert_same_bits(model.state_dict(), saved)
    model.save_pretrained(tmp_path / "again")
    assert torch.equal(logits(load(tmp_path / "again")), wanted)


def test_a_repacked_model_is_tuned_copied_converted_and_loaded(daemon, tmp_path):
    saved = save_llama(tmp_path, "W4A16", BF16)
    model = hone.torch.repack(load(tmp_path))
    with pytest.warns(RuntimeWarning, match="widen their weights at each call"):
        wanted = logits(model)
    with torch.no_grad():
        choices = hone.torch.tune(model, TOKENS, use_cache=False, budget_s=1)
    assert sum(problem.b_dtype == "u4" for problem in choices) == 3
    hone.configure(server=daemon.address, tune_on_miss=False)
    got = logits(model)
    assert distance(got, wanted.double()) < 0.02
    assert "12x128x256 bf16,u4      1  cpu" in report()

    other = copy.deepcopy(model)
    layer = other.model.layers[0].mlp.down_proj
    address = layer.values.data_ptr()
    other.load_state_dict(
        {x: torch.zeros_like(y) if "packed" in x else y for x, y in saved.items()}
    )
    assert not torch.equal(logits(other), got) and torch.equal(logits(model), got)
    other.load_state_dict(saved)
    layer.half().float()
    assert distance(logits(other), got.double()) < 0.02 and layer.values.data_ptr() == address
    with pytest.raises(RuntimeError, match=r"Missing key.*weight_scale"):
        other.load_state_dict({x: y for x, y in saved.items() if "scale" not in x})

    x = torch.randn(3, 256, dtype=BF16, requires_grad=True)
    layer(x).sum().backward()
    torch.testing.assert_close(
        x.grad[0].float(), layer(torch.eye(256)).sum(1), rtol=0.02, atol=0.01
    )


@pytest.mark.filterwarnings("ignore:hone")
@pytest.mark.parametrize("part", ["wrapper", "model", "model.layers.0.mlp"])
def test_a_model_that_was_repacked_in_part_or_from_outside_saves_whole(daemon, tmp_path, part):
    save_llama(tmp_path / "saved", "W4A16_ASYM", BF16)
    wanted, model = logits(load(tmp_path / "saved")), load(tmp_path / "saved")
    hone.torch.repack(nn.Sequential(model) if part == "wrapper" else model.get_submodule(part))
    logits(model)
    model.save_pretrained(tmp_path / "again")
    assert torch.equal(logits(load(tmp_path / "again")), wanted)
    assert any("weight_packed" in name for name in model.state_dict()) == (part == "wrapper")


@pytest.mark.filterwarnings("ignore:hone")
def test_gptqs_zero_points_load_from_the_file_and_from_either_model(daemon, tmp_path):
    saved = save_llama(tmp_path, "gptq")
    before = copy.deepcopy((model := load(tmp_path)).state_dict())
    wanted = logits(hone.torch.repack(model))
    for state in (before, saved, model.state_dict()):
        model.load_state_dict(state)
        assert torch.equal(logits(model), wanted)
    layer = model.model.layers[0].mlp.down_proj
    state = layer.state_dict()
    layer.to("meta").load_state_dict(state, assign=True)
    assert torch.equal(logits(model), wanted)


@pytest.mark.filterwarnings("ignore:hone")
def test_with_no_daemon_each_layer_runs_another_path_and_is_reported(daemon, tmp_path, monkeypatch):
    hone.configure(server="unix:nobody.sock")
    monkeypatch.setattr("transformers.integrations.finegrained_fp8.fp8_linear", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        logits(hone.torch.patch(fp8_llama()[0]))
    save_llama(tmp_path, "MXFP4A16", BF16)
    model = hone.torch.repack(load(tmp_path))
    wanted = logits(model).double()
    assert "not tuned" in report()
    assert distance(logits(nn.Module.half(model)), wanted) < 0.02


def test_what_cannot_be_repacked_is_named(daemon, tmp_path):
    with pytest.raises(ValueError, match="no quantised linear layer"):
        hone.torch.repack(llama(BF16))
    save_llama(tmp_path, "W4A16", BF16)
    logits(model := load(tmp_path))
    with pytest.raises(ValueError, match="q_proj and 6 more, since its weight has been widened"):
        hone.torch.repack(model)


def fp8_llama():
    """`transformers` keeps FP8 weights only on a GPU, so its layers are put in by hand."""
    from transformers.integrations.finegrained_fp8 import FP8Linear

    model, widened = llama(BF16), llama(BF16)
    for name, layer in widened.model.named_modules():
        if isinstance(layer, nn.Linear):
            new = FP8Linear(*layer.weight.T.shape, (128, 128), has_bias=layer.bias is not None)
            scales = new.weight_scale_inv.data.uniform_(2**-12, 2**-11)
            spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
            new.weight.data, new.bias = (layer.weight / spread).to(torch.float8_e4m3fn), layer.bias
            layer.weight.copy_(new.weight.float() * spread)
            model.model.set_submodule(name, new)
    return model, logits(widened.float())


def test_patch_takes_fp8_layers_where_they_lie_once_they_are_tuned(daemon, monkeypatch):
    model, precise = fp8_llama()
    addresses = [each.data_ptr() for each in model.parameters()]
    monkeypatch.setattr("transformers.integrations.finegrained_fp8.fp8_linear", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        logits(hone.torch.patch(model))
    with torch.no_grad():
        hone.torch.tune(model, TOKENS, use_cache=False, budget_s=1)
    assert distance(logits(model), precise) < 0.05
    assert addresses == [each.data_ptr() for each in model.parameters()]


@pytest.mark.parametrize("method", ["W4A16_ASYM", "NVFP4A16", "fp8"])
@torch.no_grad()
def test_the_backend_fuses_quantised_layers(compiler, tmp_path, method):  # noqa: F811
    if method == "fp8":
        model, precise = fp8_llama()
        hone.torch.patch(model)
    else:
        save_llama(tmp_path, method, BF16)
        model = hone.torch.repack(load(tmp_path))
        precise = logits(nn.Module.float(copy.deepcopy(model)))
    function = compiled(lambda: model(TOKENS, use_cache=False).logits)
    assert distance(function(), precise) < (0.05 if method == "fp8" else 0.02)
    from hone.torch._fused.op import sites

    own = [each for each in sites.values() if each.problem.b_dtype]
    assert sum(each.calls for each in own) == 7 and all(each.config for each in own)
    texts = " ".join(each.problem.epilogue for each in own)
    assert "silu(" in texts and "acc[n^16]" in texts and "k/16]" in texts

    torch.compiler.reset()
    hone.configure(server=compiler.address)
    plain = torch.compile(lambda: model(TOKENS, use_cache=False).logits, fullgraph=True)
    assert distance(plain(), precise) < (0.05 if method == "fp8" else 0.02)
