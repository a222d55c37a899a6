"""The configs that `hone` reads by itself give what transformers builds from them."""

import json
import re

import pytest
from conftest import ROOT
from workloads import listed, listed_by_transformers, run_workload

pytest.importorskip("transformers")

HEADER = (ROOT / "client/workloads/architecture.h").read_text()
TYPES = re.findall(r'(?:model_type = |Like\w+\()"(\w+)"', HEADER)
NO_PYTHON = {"HONE_PYTHON": "/no/python"}

SIZES = {
    "hidden_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 96,
    "vocab_size": 100,
    "pad_token_id": 0,
}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN = EXPERTS | {"num_experts": 8, "decoder_sparse_step": 2, "mlp_only_layers": [1]}
LATENT = {"q_lora_rank": 48, "kv_lora_rank": 32, "qk_nope_head_dim": 8, "qk_rope_head_dim": 16}
ROUTING = {"n_routed_experts": 8, "n_shared_experts": 3, "n_group": 1, "topk_group": 1}
OWN_SIZES = {
    "mixtral": EXPERTS | {"num_local_experts": 8},
    "qwen2_moe": QWEN | {"shared_expert_intermediate_size": 160},
    "qwen3_moe": QWEN,
    "deepseek_v3": EXPERTS
    | LATENT
    | ROUTING
    | {"v_head_dim": 24, "first_k_dense_replace": 1, "num_key_value_heads": 8},
}
BIASES = ("attention_bias", "mlp_bias", "qkv_bias", "use_bias", "bias", "lm_head_bias")


def config_of(model_type, **changes):
    return {"model_type": model_type} | SIZES | OWN_SIZES.get(model_type, {}) | changes


def assert_equal(folder, config, **ranks):
    (folder / "config.json").write_text(json.dumps(config))
    flags = [f"--{name}={count}" for name, count in ranks.items()]
    by_itself = listed(folder, "--tokens=7", *flags, **NO_PYTHON)
    assert by_itself == listed_by_transformers(folder, config, **ranks)
    if config["model_type"] in OWN_SIZES:
        by_itself = listed(folder, "--tokens=7", "--forms=moe", *flags, **NO_PYTHON)
        assert by_itself == listed_by_transformers(folder, config, moe=True, **ranks)


@pytest.mark.parametrize("model_type", TYPES)
def test_each_type(tmp_path, model_type):
    assert_equal(tmp_path, config_of(model_type))
    for value in (True, False):
        assert_equal(tmp_path, config_of(model_type, **dict.fromkeys(BIASES, value)))
    for key in ("head_dim", "num_key_value_heads"):
        config = config_of(model_type)
        del config[key]
        (tmp_path / "config.json").write_text(json.dumps(config))
        refusal = run_workload(tmp_path, **NO_PYTHON).stderr
        if f"a config without {key}" not in refusal and "kv_lora_rank" not in config:
            assert_equal(tmp_path, config)


@pytest.mark.parametrize(
    ("model_type", "ranks"),
    [
        ("llama", {"tp": 2}),
        ("llama", {"tp": 4}),
        ("qwen3_moe", {"tp": 2}),
        ("deepseek_v3", {"tp": 2}),
        ("deepseek_v3", {"tp": 2, "ep": 4}),
    ],
)
def test_ranks(tmp_path, model_type, ranks):
    assert_equal(tmp_path, config_of(model_type, attention_bias=True), **ranks)


@pytest.mark.parametrize(
    "settings",
    [
        {"quant_method": "fp8", "weight_block_size": [128, 128], "ignored_layers": ["lm_head"]},
        {"quant_method": "fbgemm_fp8"},
        {"quant_method": "awq", "bits": 4, "group_size": 32},
        {"quant_method": "gptq", "bits": 8, "group_size": -1, "sym": False},
        {"quant_method": "gptq"},
    ],
)
def test_quantisations(tmp_path, settings):
    assert_equal(tmp_path, config_of("qwen3_moe", dtype="float16", quantization_config=settings))


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, "--dtype e4m3 --scaling block"),
        ({"quant_method": "gptq", "group_size": 32}, "--dtype bf16,s4 --scaling group:32"),
    ],
)
def test_a_given_type_drops_the_packing(tmp_path, settings, flags):
    (tmp_path / "config.json").write_text(
        json.dumps(config_of("llama", quantization_config=settings))
    )
    rows = listed(tmp_path, "--tokens=7", *flags.split()[:2], **NO_PYTHON)
    assert f"7x64x128 {flags}" in rows
