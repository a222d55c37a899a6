"""Models that `hone` reads from their code in transformers."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from workloads import listed, listed_by_transformers, run_workload

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")

from hone._listing.build import build  # noqa: E402
from hone._listing.record import record  # noqa: E402

# These are cut to two layers. The others' configs have a pattern of layers, or towers.
UNIFORM = """llama mistral mixtral qwen2 qwen3 qwen3_moe qwen2_moe gemma gemma2 phi phi3 phimoe gpt2
    gptj gpt_neox gpt_bigcode codegen bloom opt mpt falcon olmo olmo2 olmo3 olmoe cohere cohere2
    granite granitemoe stablelm starcoder2 glm4 glm4_moe gpt_oss minimax_m2 ernie4_5_moe seed_oss
    smollm3 apertus arcee mamba mamba2 falcon_h1 rwkv bert roberta electra distilbert deberta-v2
    xlm-roberta mpnet wav2vec2 vit deit beit dinov2"""
OTHERS = """deepseek_v3 qwen3_next jamba nemotron_h recurrent_gemma modernbert t5 mt5 bart marian
    pegasus whisper swin convnext gemma3 llama4 qwen3_vl paligemma"""
SMALL = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "vocab_size": 100}
OLMO = SMALL | {"model_type": "olmo", "num_hidden_layers": 2, "eos_token_id": 0}
BIAS = "--epilogue 'D = acc + bias[n]'"


def weights_of(model):
    """The matrices that the model holds for its layers, experts and routers, by their sizes."""
    found = Counter()
    for path, module in model.named_modules():
        is_layer = isinstance(module, torch.nn.Linear | transformers.Conv1D)
        routes = path.endswith(("experts", "gate", "router"))
        for name, weight in module.named_parameters(recurse=False):
            multiplies = is_layer or routes or name.endswith(("proj_weight", "gate_weight"))
            if multiplies and weight.dim() > 1 and "bias" not in name:
                found[(weight.numel(), *sorted(weight.shape[-2:]))] += 1
    return found


@pytest.mark.parametrize("model_type", UNIFORM.split() + OTHERS.split())
def test_a_step_multiplies_by_each_weight_once(model_type):
    layers = {"num_hidden_layers": 2} if model_type in UNIFORM.split() else {}
    model = build({"model_type": model_type} | layers)
    weights = weights_of(model)
    products, warnings = record(model)
    assert warnings == []
    assert Counter((p.matrices * p.n * p.k, *sorted((p.n, p.k))) for p in products) == weights
    assert weights.total() > 2


def test_a_shared_layer_counts_each_time(tmp_path):
    config = SMALL | {"model_type": "albert", "num_hidden_layers": 5}
    assert listed_by_transformers(tmp_path, config)[f"7x96x64 {BIAS}"] == 5


def test_a_model_that_needs_values_is_listed_with_a_warning():
    model = build({"model_type": "switch_transformers"})
    weights = weights_of(model)
    products, warnings = record(model)
    assert len(products) == weights.total()
    assert "the model stopped on the meta device" in warnings[0]


FP8 = "--dtype bf16,e4m3 --scaling block --quantise on"
INT4 = "--dtype bf16,u4 --scaling group:32 --scale-dtype bf16 --interleaved on"
NVFP4 = "--dtype nvfp4 --epilogue 'D = alpha * acc'"
ANSWERS = {
    "Qwen3.5-35B-A3B": {"7x8192x2048": 40, "7x2048x4096": 40, "56x1024x2048 --groups 256": 40},
    "Llama-4-Scout-17B-16E-Instruct": {"7x16384x5120 --layout rrr --batch 16": 48},
    "misread/MiMo-V2-Flash": {
        f"7x4096x8192 {FP8}": 48,
        f"7x768x4096 {FP8}": 9,
        f"7x512x4096 {FP8}": 9,
        f"7x1536x4096 {FP8}": 39,
        f"7x1024x4096 {FP8}": 39,
    },
    "misread/Gemma-4-31B-IT-NVFP4": {
        "7x8192x5376": 50,
        "7x16384x5376": 10,
        "7x2048x5376": 10,
        "7x5376x16384": 10,
        f"7x21504x5376 {NVFP4}": 120,
    },
    "misread/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": {
        "42x1856x2688 --groups 128": 23,
        "7x3712x2688": 23,
        "7x4096x2688": 6,
        "7x10304x2688": 23,
    },
    "misread/gpt-oss-20b": {
        f"7x4096x2880 {BIAS}": 24,
        "28x5760x2880 --dtype bf16,mxfp4 --interleaved on --groups 32"
        " --epilogue 'D = acc + bias[b,n]'": 24,
    },
    "misread/gemma-3-27b": {"7x262208x5376": 1, "7x21504x5376": 124},
    "misread/Kimi-K2.5": {
        f"56x4096x7168 {INT4} --groups 384": 60,
        "7x12288x1536": 61,
        f"7x4304x1152 {BIAS}": 27,
    },
    "misread/Nemotron-H-56B-Base-8K": {
        "7x37120x8192": 54,
        "7x8192x16384": 54,
        "7x32768x8192": 54,
        "7x8192x8192": 20,
    },
    "misread/falcon-40b": {"7x9216x8192": 60, "7x8192x8192": 60, "7x8192x32768": 60},
    "misread/t5-small": {"7x512x512": 72, "7x2048x512": 12, "7x512x2048": 12},
    "misread/whisper-small": {
        "7x768x768 --dtype f32": 36,
        f"7x768x768 --dtype f32 {BIAS}": 108,
        f"7x3072x768 --dtype f32 {BIAS}": 24,
    },
}


@pytest.mark.skipif("HONE_SAMPLES" not in os.environ, reason="HONE_SAMPLES names no folder")
@pytest.mark.parametrize("name", ANSWERS)
def test_real_configs(tmp_path, name):
    config = json.loads(Path(os.environ["HONE_SAMPLES"], "models", f"{name}.json").read_text())
    rows = listed_by_transformers(tmp_path, config)
    assert {problem: rows.get(problem) for problem in ANSWERS[name]} == ANSWERS[name]


def compressed(weights, inputs=None):
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs}
    return {"quant_method": "compressed-tensors", "config_groups": {"a": group}}


FLOAT8 = {"type": "float", "num_bits": 8, "strategy": "channel"}
INT8 = FLOAT8 | {"type": "int"}


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        (compressed(FLOAT8, FLOAT8), "--dtype bf16,e4m3 --scaling row --quantise on"),
        (compressed(FLOAT8), "--dtype bf16,e4m3 --scaling row"),
        (compressed(INT8, INT8), "--dtype s8 --scaling row"),
        (compressed(INT8 | {"num_bits": 4}, FLOAT8), "int4 weights by channel with float8 activ"),
        ({"quant_method": "gptq", "bits": 3}, "! no kernel takes gptq with 3 bits"),
        ({"quant_method": "awq", "version": "GEMV"}, "! no kernel takes awq in the order GEMV"),
        ({"quant_method": "awq", "version": "gemm", "backend": "llm-awq"}, "the order llm-awq"),
        ({"quant_method": "gptq", "is_marlin_format": True}, "gptq in the order marlin"),
        ({"quant_method": "bitsandbytes"}, "! no kernel takes bitsandbytes"),
    ],
)
def test_a_format_gives_its_types_or_its_name(tmp_path, settings, flags):
    config = OLMO | {"quantization_config": settings | {"ignore": ["lm_head", "re:.*attn"]}}
    rows = listed_by_transformers(tmp_path, config)
    assert (rows.pop("7x64x64"), rows.pop("7x100x64")) == (8, 1)
    assert [flags in problem for problem in rows] == [True, True]


def test_exclusions_may_have_a_checkpoints_names(tmp_path):
    text = OLMO | {"model_type": "llama"}
    vision = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    ignore = ["language_model.lm_head", "re:vision_tower.*", "re:multi_modal_projector.*"]
    config = {
        "model_type": "llava",
        "text_config": text,
        "vision_config": vision,
        "quantization_config": compressed(FLOAT8, FLOAT8) | {"ignore": ignore},
    }
    quantised = {
        row: n for row, n in listed_by_transformers(tmp_path, config).items() if "e4m3" in row
    }
    flags = "--dtype bf16,e4m3 --scaling row --quantise on"
    assert quantised == {f"7x64x64 {flags}": 8, f"7x96x64 {flags}": 4, f"7x64x96 {flags}": 2}


@pytest.mark.parametrize(
    ("rules", "bits"),
    [
        ({"dynamic": {"-:.*(attn|down)": {}, "+:.*0.mlp": {"bits": 8}}}, {"s8": 2, "u4": 2}),
        ({"modules_in_block_to_quantize": [["self_attn.q_proj"], ["mlp.up_proj"]]}, {"u4": 4}),
    ],
)
def test_gptqs_rules_for_single_layers(tmp_path, rules, bits):
    settings = {"quant_method": "gptq", "bits": 4, "group_size": 32, **rules}
    config = OLMO | {"model_type": "llama", "quantization_config": settings}
    (tmp_path / "config.json").write_text(json.dumps(config))
    rows = listed(tmp_path, "--tokens=7", "--forms=patch")
    counts = {x: sum(count for row, count in rows.items() if x in row) for x in ("s8", "u4")}
    assert counts == {"s8": 0} | bits and sum(rows.values()) == 15


def test_a_name_in_the_cache_with_modelopts_file(tmp_path):
    snapshot = tmp_path / "hub/models--some--model/snapshots/0abc"
    snapshot.mkdir(parents=True)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs/main").write_text("0abc")
    config = OLMO | {"model_type": "llama", "limit": float("inf")}
    (snapshot / "config.json").write_text(json.dumps(config, indent=1), "utf-8-sig", newline="\r\n")
    settings = {"quant_algo": "NVFP4", "exclude_modules": ["lm_head", "model.layers.0.self_attn*"]}
    (snapshot / "hf_quant_config.json").write_text(json.dumps({"quantization": settings}))
    found = transformers.utils.cached_file(
        "some/model", "config.json", cache_dir=tmp_path / "hub", local_files_only=True
    )
    assert Path(found).parent == snapshot

    cache = {"HF_HUB_CACHE": str(tmp_path / "hub")}
    assert listed("some/model", "--tokens=7", **cache) == {
        "7x64x64": 4,
        f"7x64x64 {NVFP4}": 4,
        f"7x96x64 {NVFP4}": 4,
        f"7x64x96 {NVFP4}": 2,
        "7x100x64": 1,
    }
    assert f"nor a model in {tmp_path}/hub" in run_workload("other/model", **cache).stderr


OWN_CODE = """
import pathlib, torch, transformers
pathlib.Path({mark!r}).touch()

class Config(transformers.PreTrainedConfig):
    model_type = "own"

class Model(transformers.PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.layer = torch.nn.Linear(8, 24, bias=False)
        self.post_init()
"""


def test_a_folders_code_runs_only_when_asked(tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    for name in ("own.py", "argparse.py"):
        (tmp_path / name).write_text(OWN_CODE.format(mark=str(mark)))
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    monkeypatch.chdir(tmp_path)
    refused = run_workload(".")
    assert refused.returncode == 2
    assert "no model type 'own'" in refused.stderr and "--trust-remote-code" in refused.stderr
    assert not mark.exists()
    home = {"HF_HOME": str(tmp_path / "home")}
    assert listed(".", "--tokens=7", "--trust-remote-code", **home) == {"7x24x8": 1}
    assert mark.exists()


@pytest.mark.parametrize("python", ["/no/python", "false"])
def test_without_python_the_type_is_named(tmp_path, python):
    (tmp_path / "config.json").write_text(json.dumps(OLMO))
    done = run_workload(tmp_path, HONE_PYTHON=python)
    assert done.returncode == 2
    assert 'needs transformers to read the model type "olmo"' in done.stderr
    assert python in done.stderr
