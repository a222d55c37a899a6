"""Whole models under the backend "hone": what is fused, and how near they stay to precise ones."""

import copy

import pytest
from compiled_models import (  # noqa: F401
    compiled,
    compiler,
    distance,
    hone_wins,
    problems,
    run_fallbacks_instead,
    sites,
)
from torch_models import nn, torch

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("hone_wins")

SIZES = {"hidden_size": 64, "intermediate_size": 128, "vocab_size": 96, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "pad_token_id": 0}


def decoder(kind, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | changes, eos_token_id=1)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for each in model.parameters():
        if each.dim() == 1:
            each.data.uniform_(0.5, 1.5)
    return model


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "phi3"])
@torch.no_grad()
def test_a_decoders_layer_is_four_products_and_attention(kind):
    model, tokens = decoder(kind), torch.randint(96, (2, 5))
    function = compiled(lambda: model(tokens, use_cache=False).logits)
    expected = model(tokens, use_cache=False).logits
    torch.testing.assert_close(function(), expected)
    assert sum(site.calls for site in sites()) == 2 * 4 + 1
    texts = [problem.epilogue for problem in problems()]
    assert sum("acc[n^8]" in text for text in texts) == 2
    assert sum("k/16]" in text for text in texts) == 3
    run_fallbacks_instead()
    torch.testing.assert_close(function(), expected)


@pytest.mark.parametrize(
    ("dtype", "batch", "queries", "scale"),
    [(torch.bfloat16, 1, 1, None), (torch.float16, 3, 2, 0.7)],
)
@torch.no_grad()
def test_a_decoding_steps_attention_is_two_products_that_read_the_cache_where_it_lies(
    dtype, batch, queries, scale
):
    def attend(query, new, keys, values, mask):
        keys[:, :, 5] = new
        repeated = (each.repeat_interleave(4, 1) for each in (keys, values))
        return nn.functional.scaled_dot_product_attention(query, *repeated, mask, scale=scale)

    torch.manual_seed(0)
    # Scores this large would lose their differences in 16 bits.
    query, new = 3 + torch.randn(batch, queries, 8, 16).transpose(1, 2), torch.randn(batch, 2, 16)
    keys, values = 3 + torch.randn(batch, 2, 37, 16), torch.randn(batch, 2, 37, 16)
    mask = torch.rand(batch, 1, queries, 37) < 0.7
    mask[1:2] = False
    given = [each.to(dtype) for each in (query, new, keys, values)]
    precise = attend(*(each.float() for each in given), mask)
    theirs = distance(attend(*(each.clone() for each in given), mask), precise)
    function = compiled(attend)
    result = function(*given, mask)
    assert distance(result, precise) < 1.1 * theirs
    assert result.squeeze().stride() == precise.squeeze().stride()
    shapes = [(each.batch, each.m, each.n, each.k) for each in problems()]
    assert shapes == [(2 * batch, 4 * queries, 37, 16), (2 * batch, 4 * queries, 16, 37)]
    assert torch.equal(given[2][:, :, 5], given[1])
    run_fallbacks_instead()
    assert distance(function(*given, mask), precise) < 1.1 * theirs


@torch.no_grad()
def test_generation_with_a_static_cache_takes_the_options():
    import hone.torch

    model, prompt = decoder("llama"), torch.randint(96, (1, 4))
    options = {"max_new_tokens": 6, "min_new_tokens": 6, "cache_implementation": "static"}
    expected = model.generate(prompt, **options)
    config = transformers.CompileConfig(mode=None, options=hone.torch.inductor_options())
    config._compile_all_devices = True
    assert torch.equal(model.generate(prompt, **options, compile_config=config), expected)
    assert {problem.m for problem in problems()} == {1}


def test_outputs_and_gradients_are_as_near_to_precise_ones_as_inductors():
    # One batch's error varies by some 3%, which is as much as the gradients gain.
    model, batches = decoder("llama").bfloat16(), torch.randint(96, (16, 4, 16))

    def results(model, compiler):  # noqa: F811
        function = compiler(lambda tokens: model(tokens, use_cache=False).logits)
        logits, gradients = [], []
        for tokens in batches:
            with torch.no_grad():
                logits.append(function(tokens))
            loss = nn.functional.cross_entropy(
                function(tokens).flatten(0, 1).float(), tokens.flatten()
            )
            gradients += (each.flatten() for each in torch.autograd.grad(loss, model.parameters()))
        return torch.stack(logits), torch.cat(gradients)

    precise = results(copy.deepcopy(model).float(), lambda function: function)
    ours, theirs = results(model, compiled), results(model, torch.compile)
    assert problems()
    for got, inductors, wanted in zip(ours, theirs, precise, strict=True):
        assert distance(got, wanted) <= distance(inductors, wanted)


def test_training_follows_the_same_loss_curve():
    def losses(compiler):  # noqa: F811
        torch.manual_seed(0)
        layers = nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16), nn.LayerNorm(16), nn.Linear(16, 8)
        model, teacher = nn.Sequential(*layers), torch.randn(16, 8)
        optimiser = torch.optim.Adam(model.parameters(), 3e-3)
        loss_of = compiler(lambda x: (model(x) - (x @ teacher).tanh()).square().mean())
        for _ in range(200):
            with torch.autocast("cpu", torch.bfloat16):
                loss = loss_of(torch.randn(32, 16))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            yield float(loss.detach())

    ours, theirs = (torch.tensor(list(losses(each))) for each in (compiled, lambda x: x))
    assert problems() and ours[-1] < ours[0] / 4
    torch.testing.assert_close(ours, theirs, rtol=0.03, atol=0)


@torch.no_grad()
def test_a_large_residual_stream_is_not_rounded_at_each_product():
    class Stream(nn.ModuleList):
        def forward(self, x):
            for layer in self:
                x = x + layer(x.tanh())
            return x

    torch.manual_seed(0)
    model = Stream(nn.Linear(32, 32) for _ in range(8)).bfloat16()
    x = 30 * torch.randn(8, 32).bfloat16()
    precise = copy.deepcopy(model).float()(x.float())
    assert distance(compiled(model)(x), precise) < 1.2 * distance(precise.bfloat16(), precise)


@torch.no_grad()
def test_a_residual_is_not_rounded_before_a_layer_norm():
    torch.manual_seed(0)
    layer, x = nn.Linear(32, 32).bfloat16(), torch.randn(300, 32).bfloat16()

    def block(layer, x):
        return nn.functional.layer_norm(30 * x + layer(x), [32])

    precise = block(copy.deepcopy(layer).float(), x.float())
    assert distance(compiled(block)(layer, x), precise) < 1.05 * distance(
        precise.bfloat16(), precise
    )
    assert [problem.epilogue for problem in problems()] == ["D = acc + bias[n]"]
