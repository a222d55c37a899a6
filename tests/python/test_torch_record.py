"""`record` and a model's config both give the problems that the patched model runs."""

import json

import pytest
from torch_models import LLAMA_LAYERS, Mlp, hits, llama, nn, patched_copy, torch

import hone

pytestmark = pytest.mark.usefixtures("daemon")

TOKENS = torch.arange(6)[None]


def test_record_counts_the_models_own_layers(daemon):
    model, x = nn.Sequential(Mlp(), patched_copy(Mlp())).eval(), torch.randn(2, 3, 16)
    with hone.torch.record(model, "workload.csv") as calls:
        model(x)
        Mlp()(x)
        model(x[:0])
        with torch.autocast("cpu"):
            model(x)
    model(x)
    assert {(p.m, p.n, p.k, p.a_dtype, p.epilogue): count for p, count in calls.items()} == {
        (6, 24, 16, "f32", ""): 4,
        (6, 16, 24, "f32", "bias"): 2,
        (6, 24, 16, "bf16", ""): 4,
        (6, 16, 24, "bf16", "bias"): 2,
    }
    assert "6x24x16" in daemon("workload", "workload.csv")


def test_a_failed_block_writes_nothing_and_stops_counting(tmp_path):
    model = Mlp()
    with pytest.raises(RuntimeError), hone.torch.record(model) as calls:
        model(torch.ones(15))
    model(torch.ones(16))
    assert not calls
    assert not (tmp_path / "workload.csv").exists()


@torch.no_grad()
def test_a_workload_replaces_no_database(daemon):
    with pytest.raises(FileExistsError), hone.torch.record(Mlp(), "hone.db"):
        pass
    daemon("check")


def test_tuning_from_a_llamas_config_serves_every_layer(daemon):
    model = llama(num_key_value_heads=1)
    model.save_pretrained(".")
    workload = ["--workload=config.json", "--tokens=6"]
    daemon("tune", *workload, "--trials=1", "--families=cpu")
    daemon("pin", *workload)
    with hits(LLAMA_LAYERS):
        torch.testing.assert_close(patched_copy(model)(TOKENS).logits, model(TOKENS).logits)


@torch.no_grad()
@pytest.mark.parametrize(
    "kind", ["llama", "qwen2", "gemma2", "phi", "phi3", "glm4", "gpt_neox", "starcoder2"]
)
def test_a_config_lists_just_the_recorded_problems(daemon, kind):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 80, "vocab_size": 56, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4} | ({} if kind == "gpt_neox" else {"num_key_value_heads": 2})
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads, pad_token_id=0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.save_pretrained(".")
    with hone.torch.record(model, "workload.csv") as calls:
        model(TOKENS)
    assert calls.total() == sum(isinstance(each, nn.Linear) for each in model.modules())
    recorded, listed = (
        [json.loads(line)["problem"] for line in daemon("--json", "workload", *words).splitlines()]
        for words in (["workload.csv"], [".", "--tokens=6", "--forms=patch"])
    )
    assert listed == recorded
