"""Mixtures of experts in `transformers`, against their own eager code."""

import io
import json
import warnings

import pytest
from workloads import listed

import hone

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

import hone.transformers  # noqa: E402

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 32,
    "moe_intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 16,
    "num_experts_per_tok": 2,
    "vocab_size": 100,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
LOCAL, ALL = {"num_local_experts": 4}, {"num_experts": 4}
ROUTED = {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 0}
LATENT = {"q_lora_rank": 32, "kv_lora_rank": 32, "qk_nope_head_dim": 16, "qk_rope_head_dim": 16}
MODELS = {
    "mixtral": LOCAL,
    "qwen2_moe": ALL | {"shared_expert_intermediate_size": 32},
    "qwen3_moe": ALL,
    "olmoe": ALL | {"hidden_act": "gelu_pytorch_tanh"},
    "phimoe": LOCAL,
    "granitemoe": LOCAL,
    "deepseek_v3": ROUTED | LATENT | {"v_head_dim": 16},
    "glm4_moe": ROUTED,
    "minimax_m2": LOCAL,
    "gpt_oss": LOCAL,
    "nemotron_h": ROUTED
    | {"layers_block_type": ["attention", "moe"], "moe_shared_expert_intermediate_size": 32},
}
TOKENS = torch.arange(3, 10)[None]


@pytest.fixture
def builder(daemon):
    hone.configure(server=daemon.address)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "hone:")
        yield daemon


def model_of(kind, implementation="eager", **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | MODELS[kind] | changes)
    model = transformers.AutoModelForCausalLM.from_config(
        config, experts_implementation=implementation
    )
    for name, parameter in model.named_parameters():
        if name.endswith("proj_bias"):
            torch.nn.init.normal_(parameter, std=3)
    return model.eval()


def report():
    text = io.StringIO()
    hone.torch.report(text)
    return [line for line in text.getvalue().splitlines() if "experts" in line]


@torch.no_grad()
def test_each_architecture_gives_its_eager_logits(builder):
    for kind in MODELS:
        before = hone.counts()
        got = model_of(kind, "hone")(TOKENS, use_cache=False).logits
        after = hone.counts()
        assert after.hits + after.fallbacks > before.hits + before.fallbacks, kind
        wanted = model_of(kind)(TOKENS, use_cache=False).logits
        torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3, msg=kind)


@pytest.mark.parametrize(("kind", "backend"), [("qwen3_moe", "hone"), ("gpt_oss", "aot_eager")])
@torch.no_grad()
def test_a_compiled_layer_follows_its_tokens_and_its_activation(builder, kind, backend):
    block, theirs = (model_of(kind, name).model.layers[0].mlp for name in ("hone", "eager"))
    options = {"hone.budget_s": 0.01} if backend == "hone" else None
    compiled = torch.compile(block, backend=backend, fullgraph=True, options=options)
    for tokens, limit in ((3, 7.0), (5, 7.0), (6, 0.5)):
        block.experts.limit = theirs.experts.limit = limit
        x = torch.randn(1, tokens, 64)
        torch.testing.assert_close(compiled(x), theirs(x), rtol=1e-3, atol=1e-3)
    assert len(report()) >= 3
    assert not any("PyTorch" in line for line in report())


@torch.no_grad()
def test_the_backend_tunes_a_layer_at_its_first_call_and_a_dynamic_one_by_ranges(daemon):
    torch.compiler.reset()  # It may remember that this code's sizes vary.
    block, theirs = (model_of("qwen3_moe", name).model.layers[0].mlp for name in ("hone", "eager"))
    options = {"hone.budget_s": 0.01}
    compiled = torch.compile(block, backend="hone", fullgraph=True, options=options)
    for tokens in (5, 7, 6):
        x = torch.randn(1, tokens, 64)
        torch.testing.assert_close(compiled(x), theirs(x), rtol=1e-3, atol=1e-3)
    problems = [json.loads(line)["problem"] for line in daemon("--json", "jobs").splitlines()]
    tuned = sorted((x.get("min_m", 0), x["m"]) for x in problems if x.get("topk"))
    assert tuned == [(0, 5), (1, 8)]
    assert len(report()) == 3
    assert not any("PyTorch" in line for line in report())


def test_tune_patches_the_experts_and_training_runs_pytorch(daemon):
    model, theirs = model_of("mixtral"), model_of("mixtral")
    with torch.no_grad():
        choices = hone.torch.tune(model.model.layers[0].mlp, torch.randn(1, 7, 64), budget_s=0.01)
        assert [(p.m, p.groups, p.topk) for p in choices] == [(7, 4, 2)]
        model(TOKENS)
    assert hone.counts().hits == 2
    for each in (model, theirs):
        each(TOKENS, labels=TOKENS).loss.backward()
    gradients = ([p.grad for p in each.parameters()] for each in (model, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    assert hone.counts().hits == 2
    assert any("need a gradient" in line for line in report())


@torch.no_grad()
def test_what_hone_cannot_run_is_left_to_transformers(daemon):
    for changes, reason in (({"hidden_act": "mish"}, "cannot say"), ({}, "not tuned")):
        model, theirs = (model_of("mixtral", **changes) for _ in range(2))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            got = hone.torch.patch(model)(TOKENS).logits
        torch.testing.assert_close(got, theirs(TOKENS).logits, rtol=1e-3, atol=1e-3)
        assert any(reason in line for line in report())


@torch.no_grad()
def test_fp8_experts_are_read_where_they_lie(builder, tmp_path):
    from transformers.integrations.finegrained_fp8 import replace_with_fp8_linear

    sizes = {"hidden_size": 128, "moe_intermediate_size": 128, "initializer_range": 0.1}
    model, plain = (model_of("qwen3_moe", **sizes).bfloat16() for _ in range(2))
    replace_with_fp8_linear(model, quantization_config=transformers.FineGrainedFP8Config())
    experts = model.model.layers[0].mlp.experts.to_empty(device="cpu")
    theirs = plain.model.layers[0].mlp.experts
    for name in ("gate_up_proj", "down_proj"):
        scales = getattr(experts, f"{name}_scale_inv").uniform_(0.001, 0.004)
        spread = scales.repeat_interleave(128, 1).repeat_interleave(128, 2)
        getattr(experts, name).copy_(getattr(theirs, name) / spread)
    x, (weights, ids) = torch.randn(9, 128).bfloat16(), torch.rand(9, 4).bfloat16().topk(2)
    got, wanted = hone.torch.patch(experts)(x, ids, weights), theirs(x, ids, weights)
    assert (got - wanted).norm() < 0.1 * wanted.norm()
    assert "bf16,e4m3, 2 of 4 experts" in report()[0]


@torch.no_grad()
def test_a_models_workload_has_the_problems_that_its_experts_run(daemon, tmp_path):
    model = model_of("qwen3_moe", dtype="float32")
    model.config.architectures = ["Qwen3MoeForCausalLM"]
    model.config.save_pretrained(tmp_path)
    with hone.torch.record(model, "run.csv"):
        model(TOKENS)
    assert listed("run.csv") == listed(tmp_path, "--tokens=7", "--forms=patch")
    assert any("--topk 2" in problem for problem in listed("run.csv"))
