"""Kinds of model and of decoding that take other paths through vLLM's start."""

import pytest
import stand_ins
import torch
import transformers
from engines import EAGER, ON, PROMPTS, run, save_model, started
from own_daemon import OwnDaemon

import hone

F32 = {**EAGER, "dtype": "float32"}


@pytest.fixture(autouse=True)
def hone_wins(monkeypatch):
    stand_ins.let_hone_win(monkeypatch)


def test_an_encoder_is_tuned_at_the_start_and_leaves_nothing_behind(tmp_path):
    words = {
        "runner": "pooling",
        "skip_tokenizer_init": False,
        "tokenizer": "distilbert/distilgpt2",
    }
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 2}
    config = transformers.BertConfig(
        **sizes, num_hidden_layers=1, vocab_size=50257, initializer_range=0.1
    )
    transformers.BertModel(config).save_pretrained(tmp_path)

    def embed(after_start=lambda: None, **arguments):
        with started(tmp_path, **words, **F32, **arguments) as (engine, log):
            after_start()
            before = hone.counts().hits
            outputs = engine.embed([{"prompt_token_ids": x} for x in PROMPTS], use_tqdm=False)
            embeddings = torch.tensor([each.outputs.embedding for each in outputs])
            return embeddings, hone.counts().hits - before, log.text

    got, calls, log = embed(OwnDaemon().stop_daemon, additional_config=ON)
    assert "qkv_proj (Mx384x128 f32): hone for 1 to 16 tokens" in log
    assert calls >= 4
    wanted, calls, _ = embed()
    assert calls == 0
    torch.testing.assert_close(got, wanted)


def test_a_head_with_a_bias_is_taken(tmp_path):
    sizes = {"hidden_size": 128, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.GPTJConfig(**sizes, vocab_size=512, initializer_range=0.1)
    model = transformers.GPTJForCausalLM(config)
    torch.nn.init.normal_(model.lm_head.bias)
    model.save_pretrained(tmp_path)
    on = run(tmp_path, **F32, additional_config=ON)
    assert "lm_head (Mx512x128 f32): hone for 1 to 2 tokens" in on.log
    on.assert_like(run(tmp_path, **F32), 1e-3)


def test_both_heads_are_tuned_for_the_tokens_of_a_draft(tmp_path):
    target = save_model(tmp_path / "target", "llama")
    draft = save_model(tmp_path / "draft", "llama", hidden_size=64, num_attention_heads=1)
    drafts = {"method": "draft_model", "model": str(draft), "num_speculative_tokens": 5}
    on = run(target, **F32, speculative_config=drafts, additional_config=ON)
    for width in (128, 64):
        assert f"lm_head (Mx512x{width} f32): hone for 1 to 16 tokens" in on.log
    assert on.tokens == run(target, **F32).tokens


def test_latent_attention_can_read_its_own_layer(tmp_path, monkeypatch):
    """vLLM has no such attention on a CPU, so the test reads the layer as that would."""
    from vllm.model_executor.layers.quantization.utils import quant_utils

    def read(engine):
        [layer] = engine.apply_model(lambda model: model.model.layers[0].self_attn.kv_b_proj)
        weights.append(quant_utils.get_and_maybe_dequant_weights(layer))

    stand_ins.add_quantised_kernels(monkeypatch)
    monkeypatch.setenv("VLLM_MLA_DISABLE", "1")
    sizes = {"kv_lora_rank": 128, "q_lora_rank": None, "num_key_value_heads": 2}
    sizes |= {"qk_nope_head_dim": 64, "qk_rope_head_dim": 64, "v_head_dim": 64}
    save_model(tmp_path, "deepseek_v2", **sizes, num_hidden_layers=1, first_k_dense_replace=1)
    weights, arguments = [], {**EAGER, "count": 1, "quantization": "fp8", "dtype": "bfloat16"}
    run(tmp_path, read, **arguments)
    on = run(tmp_path, read, **arguments, additional_config=ON)
    assert torch.equal(*weights)
    assert "kv_b_proj: vLLM, since latent attention reads its weight" in on.log
    assert "o_proj (Mx128x128 bf16,e4m3): hone for 1 to 16 tokens" in on.log
