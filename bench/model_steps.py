"""The steps of whole models that `compiled.py` times. All weights are random."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from plain_llama import PlainLlama, Sizes

CONTEXT = 1024

Step = Callable[[], list[Tensor]]  # It returns its results.
Compiler = Callable[[Any], Any]
Stepper = Callable[[nn.Module, Compiler], Step]


@dataclass(frozen=True)
class Case:
    model: nn.Module
    stepper: Stepper
    floor_bytes: int = 0  # For decoding: those of the weights and the cache.


def _sizes(*numbers: int) -> dict[str, int]:
    names = "num_hidden_layers hidden_size intermediate_size num_attention_heads"
    return dict(
        zip(f"{names} num_key_value_heads head_dim vocab_size".split(), numbers, strict=True)
    )


DECODERS = {
    "llama-8b": ("llama", _sizes(32, 4096, 14336, 32, 8, 128, 128256)),
    "llama-1b": ("llama", _sizes(16, 2048, 8192, 32, 8, 64, 128256)),
    "qwen3-0.6b": ("qwen3", _sizes(28, 1024, 3072, 16, 8, 128, 151936)),
}
# With their configs' own sizes. None of them was looked at while the pass was written.
OTHERS = (
    "mistral", "qwen2", "gemma", "olmo2", "gpt_neox", "opt", "starcoder2", "stablelm", "deberta",
    "modernbert",
)  # fmt: skip


def _decoder(name: str, layers: int) -> nn.Module:
    """With fewer layers, it has a smaller vocabulary, so that the head keeps its share."""
    kind, sizes = DECODERS[name]
    layers = min(layers, sizes["num_hidden_layers"])
    vocabulary = sizes["vocab_size"] * layers // sizes["num_hidden_layers"] // 64 * 64
    changes = {"num_hidden_layers": layers, "vocab_size": vocabulary, "tie_word_embeddings": False}
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def _linear_bytes(model: nn.Module) -> int:
    return sum(each.weight.nbytes for each in model.modules() if isinstance(each, nn.Linear))


def _without_gradients(forward: Callable[..., Tensor], *inputs: Tensor) -> Step:
    def step() -> list[Tensor]:
        with torch.no_grad():
            return [forward(*inputs)]

    return step


def _inference(*inputs: Tensor, **keywords: Any) -> Stepper:
    def stepper(model: nn.Module, compiler: Compiler) -> Step:
        dtype = next(model.parameters()).dtype
        own = [each.to(dtype) if each.is_floating_point() else each for each in inputs]
        forward = compiler(lambda *given: model(*given, **keywords)[0])
        return _without_gradients(forward, *own)

    return stepper


def _training(tokens: Tensor, autocast: bool) -> Stepper:
    def stepper(model: nn.Module, compiler: Compiler) -> Step:
        loss_of = compiler(lambda given: model(given, labels=given, use_cache=False).loss)
        casts = autocast and compiler is not eagerly

        def step() -> list[Tensor]:
            model.zero_grad()
            with torch.autocast("cuda", torch.bfloat16, enabled=casts):
                loss = loss_of(tokens)
            loss.backward()
            return [each.grad for each in model.parameters() if each.dim() == 2]

        return step

    return stepper


def eagerly(function: Any) -> Any:
    """The compiler for the precise model."""
    return function


def _decoding_stepper(config: Any, batch: int) -> Stepper:
    tokens = torch.randint(config.vocab_size, (batch, CONTEXT // 2 + 1))
    prompt, token = tokens[:, :-1], tokens[:, -1:].contiguous()

    def stepper(model: nn.Module, compiler: Compiler) -> Step:
        cache = transformers.StaticCache(config, max_cache_len=CONTEXT)
        # `batched_mm` would copy an expert's weights for each token of the prompt.
        experts = model.config._experts_implementation
        with torch.no_grad():
            model.config._experts_implementation = "eager"
            model(prompt, past_key_values=cache)
        model.config._experts_implementation = experts
        forward = compiler(lambda given: model(given, past_key_values=cache).logits)
        return _without_gradients(forward, token)

    return stepper


def decoding(name: str, layers: int) -> Case:
    built = _decoder(name, layers)
    config = built.config
    cache_values = config.num_hidden_layers * config.num_key_value_heads * config.head_dim * CONTEXT
    return Case(built, _decoding_stepper(config, 1), _linear_bytes(built) + 4 * cache_values)


def moe_decoding(batch: int, layers: int) -> Case:
    """Qwen3-30B-A3B."""
    sizes = _sizes(layers, 2048, 6144, 32, 4, 128, 151936 * layers // 48 // 64 * 64)
    sizes |= {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
    config = transformers.AutoConfig.for_model("qwen3_moe", **sizes)
    built = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    return Case(built, _decoding_stepper(config, batch))


def plain_decoding(batch: int, layers: int) -> Case:
    sizes = Sizes(layers, 4096, 14336, 32, 8, 128256 * layers // 32 // 64 * 64, batch, CONTEXT)
    model = PlainLlama(sizes).bfloat16().eval()
    call = _inference(torch.randint(sizes.vocabulary, (batch, 1)), torch.tensor([CONTEXT // 2]))

    def stepper(model: nn.Module, compiler: Compiler) -> Step:
        return call(model, lambda _: compiler(model))

    cache_bytes = sum(2 * each.keys.nbytes for each in model.blocks)
    return Case(model, stepper, _linear_bytes(model) + cache_bytes)


def prefill(layers: int) -> Case:
    model = _decoder("llama-8b", layers)
    return Case(
        model, _inference(torch.randint(model.config.vocab_size, (1, 2048)), use_cache=False)
    )


def encoder(kind: str, layers: int) -> Case:
    """ViT has all its layers, so that cutting the images into patches keeps its share."""
    layers = 12 if kind == "vit" else min(layers, 12)
    config = transformers.AutoConfig.for_model(kind, num_hidden_layers=layers)
    model = transformers.AutoModel.from_config(config, dtype=torch.bfloat16).eval()
    given = torch.randn(64, 3, 224, 224) if kind == "vit" else torch.randint(30000, (64, 128))
    return Case(model, _inference(given))


def gpt2_training(layers: int) -> Case:
    """It has no dropout, so that its gradients can be compared. Its vocabulary stays odd."""
    layers = min(layers, 12)
    dropouts = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    config = transformers.GPT2Config(
        n_layer=layers, vocab_size=50257 * layers // 12 | 1, **dropouts
    )
    model = transformers.GPT2LMHeadModel(config).train()
    return Case(model, _training(torch.randint(config.vocab_size, (8, 1024)), autocast=True))


def llama_training(layers: int) -> Case:
    model = _decoder("llama-1b", layers).train()
    return Case(model, _training(torch.randint(model.config.vocab_size, (4, 2048)), autocast=False))


def other(kind: str, layers: int) -> Case:
    config = transformers.AutoConfig.for_model(kind, num_hidden_layers=layers)
    config.use_cache = False
    model = transformers.AutoModel.from_config(config, dtype=torch.bfloat16).eval()
    for each in model.parameters():  # transformers 5.17 leaves two of DeBERTa's biases in f32.
        each.data = each.data.bfloat16()
    return Case(model, _inference(torch.randint(1000, 20000, (4, 256))))


# Each takes a number of layers, and is called with the GPU as the default device.
CASES: dict[str, Callable[[int], Case]] = {
    **{f"decode-{name}": functools.partial(decoding, name) for name in DECODERS},
    **{f"plain-{batch}": functools.partial(plain_decoding, batch) for batch in (1, 32)},
    **{f"moe-{batch}": functools.partial(moe_decoding, batch) for batch in (1, 32)},
    "prefill": prefill,
    **{kind: functools.partial(encoder, kind) for kind in ("bert", "vit")},
    "train-gpt2": gpt2_training,
    "train-llama-1b": llama_training,
    **{kind: functools.partial(other, kind) for kind in OTHERS},
}
