"""The plug-in beside vLLM's own GPU kernels, compiled and under CUDA graphs."""

import checkpoints
import expert_models
import pytest
import torch
import transformers
from engines import PROMPTS, run_apart, save_model
from own_daemon import OwnDaemon

if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
    pytest.skip("There is no Hopper GPU.", allow_module_level=True)

SIZES = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 2, "vocab_size": 512}
ENGINE = {
    "dtype": "bfloat16",
    "gpu_memory_utilization": 0.05,
    "attention_backend": "TRITON_ATTN",
    "count": 4,
    "whole": True,
}
ON = {"additional_config": {"hone": {"budget_s": 0.2}}}
# Methods in capitals are schemes of compressed-tensors.
INTEGERS = ["W4A16", "W8A16", "gptq", "awq"]
FP4 = ["NVFP4A16", "MXFP4A16"]
FP8 = ["FP8", "FP8_DYNAMIC", "FP8_BLOCK", "fp8"]
# vLLM's kernels for GPTQ take only symmetric weights.
SETTINGS = {"gptq": {"symmetric": True}}


@pytest.fixture(autouse=True)
def on_the_gpu(monkeypatch):
    monkeypatch.setenv("HONE_DEVICES", "0")


def assert_same_until_a_tie(on, off, tolerance):
    for sides in zip(on.tokens, off.tokens, on.logprobs, off.logprobs, strict=True):
        for token, wanted_token, got, wanted in zip(*sides, strict=True):
            assert got == pytest.approx(wanted, abs=tolerance)
            if token != wanted_token:
                break


def assert_hone_ran(on, name):
    lines = [line for line in on.log.splitlines() if line.startswith("hone: ") and name in line]
    assert lines, on.log
    assert all(line.endswith("hone for 1 to 16 tokens") for line in lines), on.log


def save_llama(folder, monkeypatch, method):
    monkeypatch.setattr(checkpoints, "SIZES", SIZES)
    if method == "bf16":
        checkpoints.llama(torch.bfloat16).save_pretrained(folder)
    else:
        checkpoints.save_llama(folder, method, torch.bfloat16, **SETTINGS.get(method, {}))


@pytest.mark.parametrize("method", ["bf16", *INTEGERS, *FP4, *FP8])
def test_a_format_gives_vllms_results(tmp_path, monkeypatch, method):
    save_llama(tmp_path, monkeypatch, method)
    on = run_apart(tmp_path, "let_hone_win", **ENGINE, **ON)
    assert_hone_ran(on, "_proj")
    fused = [each for each in OwnDaemon().problems() if "rsqrt" in each]
    assert all("--constant b" in each for each in fused), fused
    # A fixed scale fits only activations that have been through the norm.
    assert (bool(fused) and "rsqrt" in on.log) == (method != "FP8"), on.log
    off = run_apart(tmp_path, **ENGINE)
    assert_same_until_a_tie(on, off, 0.05)
    assert on.error_from(off) < (0.15 if method in FP8 else 0.03)


@pytest.mark.parametrize("method", ["bf16", "FP8_BLOCK"])
def test_long_prompts_may_pass_through_both_sides_kernels(tmp_path, monkeypatch, method):
    """The first step has 192 tokens, the second 13, and the others up to 2."""
    save_llama(tmp_path, monkeypatch, method)
    # DeepGEMM compiles there too, and takes no path with a space.
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path / "no_verdicts"))
    arguments = ENGINE | {"max_model_len": 128, "max_num_batched_tokens": 192}
    arguments |= {"prompts": [each * 17 for each in PROMPTS], "enable_prefix_caching": False}
    on = run_apart(tmp_path, "let_hone_lose_from_9_to_16", **arguments, **ON)
    lines = [line for line in on.log.splitlines() if "_proj" in line]
    ending = "vLLM for 9 to 16 tokens, since hone's kernel was slower; hone for 17 to 192 tokens"
    assert lines and all(line.endswith(ending) for line in lines), on.log
    off = run_apart(tmp_path, **arguments)
    assert_same_until_a_tie(on, off, 0.05)
    assert on.error_from(off) < (0.15 if method in FP8 else 0.03)


@pytest.mark.parametrize("method", ["FP8_BLOCK", "FP8_DYNAMIC", "W4A16"])
def test_vllm_may_keep_some_layers_or_all(tmp_path, monkeypatch, method):
    save_llama(tmp_path, monkeypatch, method)
    with monkeypatch.context() as patch:
        patch.setenv("HONE_SERVER", f"unix:{tmp_path}/nobody")
        untuned = run_apart(tmp_path, **ENGINE, **ON)
    assert untuned.calls == 0
    assert untuned.log.count("_proj: vLLM, since it is not tuned") == 4, untuned.log
    mixed = run_apart(tmp_path, "leave_qkv_and_down_to_vllm", **ENGINE, **ON)
    assert mixed.log.count("_proj: vLLM, since it is slower") == 2, mixed.log
    assert_hone_ran(mixed, "o_proj")
    assert_hone_ran(mixed, "gate_up_proj")
    off = run_apart(tmp_path, **ENGINE)
    for on in (untuned, mixed):
        assert_same_until_a_tie(on, off, 0.05)
        assert on.error_from(off) < (0.15 if method in FP8 else 0.03)


def test_experts_give_an_f32_models_results(tmp_path):
    """vLLM's own are wrong if Inductor pads the router's product, which it decides by timing."""
    save_model(tmp_path, "mixtral", num_local_experts=4, num_hidden_layers=1)
    padding = {"inductor_compile_config": {"force_shape_pad": True}}
    on = run_apart(tmp_path, "let_hone_win", **ENGINE, **ON, compilation_config=padding)
    assert_hone_ran(on, "moe.experts")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    for prompt, tokens, got in zip(PROMPTS, on.tokens, on.logprobs, strict=True):
        ids = torch.tensor([prompt + tokens[:-1]]) % model.config.vocab_size
        wanted = model(ids).logits[0, -len(tokens) :].log_softmax(-1)
        assert got == pytest.approx(wanted[range(len(tokens)), tokens].tolist(), abs=0.05)
        assert got == pytest.approx(wanted.amax(-1).tolist(), abs=0.05)


@pytest.mark.parametrize("method", [*INTEGERS, "gpt-oss", "FP8_BLOCK", "fp8"])
def test_quantised_experts_give_vllms_results(tmp_path, method):
    if method == "gpt-oss":
        expert_models.save_gpt_oss(tmp_path)
    else:
        expert_models.save_qwen(tmp_path, method, **SETTINGS.get(method, {}))
    arguments = {**ENGINE, "moe_backend": "triton" if method in FP8 else "marlin"}
    on = run_apart(tmp_path, "let_hone_win", **arguments, **ON)
    assert_hone_ran(on, "mlp.experts")
    # Without the plug-in, Inductor may pad the router's product, and vLLM then routes wrongly.
    no_padding = {"inductor_compile_config": {"shape_padding": False}}
    off = run_apart(tmp_path, **arguments, compilation_config=no_padding)
    assert_same_until_a_tie(on, off, 0.05)
    assert on.error_from(off) < (0.05 if method in FP8 else 0.02)


def test_a_prompt_has_the_same_bits_alone_and_in_a_batch(tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")
    on = run_apart(save_model(tmp_path, "llama", **SIZES, head_dim=128), **ENGINE, **ON)
    assert_hone_ran(on, "_proj")
    assert on.alone == on.logprobs[-1]
