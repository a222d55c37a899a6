"""Whole models under the backend "hone": what is fused, and how near they stay to precise ones."""

import copy
import re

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


def spelled_gelu(x):
    return 0.5 * x * (1.0 + torch.tanh(0.7978845608028654 * (x + 0.044715 * torch.pow(x, 3.0))))


@pytest.mark.parametrize(
    ("activation", "derivative"),
    [
        (nn.GELU(), "dgelu("),
        (nn.GELU("tanh"), "dgelu_tanh("),
        (spelled_gelu, "dgelu_tanh("),
        (lambda x: spelled_gelu(x) + 1e-4 * x.square(), "tanh("),
    ],
)
def test_a_gelus_derivative_is_one_function_however_it_is_spelled(activation, derivative):
    torch.manual_seed(0)
    x, first, second = (torch.randn(16, 16, requires_grad=True) for _ in range(3))

    def loss():
        return (activation(x @ first) @ second).sin().sum()

    wanted = torch.autograd.grad(loss(), first)
    function = compiled(loss)
    for _ in range(2):
        got = torch.autograd.grad(function(), first)
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-3)
        texts = [site.problem.epilogue for site in sites()]
        run_fallbacks_instead()
    assert any(derivative in text for text in texts), texts


@pytest.mark.parametrize(
    ("layer", "extents", "is_product"),
    [
        (nn.Conv2d(3, 16, (4, 2), (4, 2)), (8, 6), True),
        (nn.Conv3d(3, 16, 2, 2, bias=False), (2, 4, 6), True),
        (nn.Conv2d(3, 16, 4, 4).to(memory_format=torch.channels_last), (8, 4), True),
        (nn.Conv2d(3, 16, 4, 4), (9, 8), False),
        (nn.Conv2d(3, 16, 4, 2), (8, 8), False),
        (nn.Conv2d(3, 16, 4, 4, padding=2), (8, 8), False),
        (nn.Conv2d(3, 15, 4, 4, groups=3), (8, 8), False),
    ],
)
@torch.no_grad()
def test_cutting_images_into_patches_is_a_product(layer, extents, is_product):
    layer = layer.bfloat16()
    function = compiled(layer)
    for batch in (2, 3):
        images = torch.randn(batch, 3, *extents).bfloat16()
        got, wanted = function(images), layer(images)
        torch.testing.assert_close(got, wanted, rtol=0.02, atol=0.02, check_stride=True)
    assert bool(problems()) == is_product


@torch.no_grad()
def test_attention_of_many_queries_reads_shared_heads_without_copies():
    def attend(x, weight, mask):
        heads = (x @ weight).view(2, 40, 12, 16).transpose(1, 2)
        query, *others = heads.split([8, 2, 2], 1)
        repeated = (each.repeat_interleave(4, 1) for each in others)
        return nn.functional.scaled_dot_product_attention(query, *repeated, mask)

    torch.manual_seed(0)
    given = torch.randn(2, 40, 8), torch.randn(8, 192) / 3, torch.randn(40, 40)
    result, (code,) = torch._inductor.utils.run_and_get_code(compiled(attend), *given)
    torch.testing.assert_close(result, attend(*given), rtol=1e-4, atol=1e-4)
    assert "cpp_fused" not in code


def test_a_weight_is_cast_once_and_a_gradient_is_written_in_16_bits():
    model = nn.Sequential(nn.LayerNorm(32), transformers.pytorch_utils.Conv1D(48, 32))
    x = torch.randn(3, 100, 32, requires_grad=True)

    def step():
        with torch.autocast("cpu", torch.bfloat16):
            result = compiled(model)(x)
        result.backward(torch.ones_like(result))

    _, (forward, _) = torch._inductor.utils.run_and_get_code(step)
    assert len(re.findall(r"= empty_strided_cpu\(\((48, 32|32, 48)\)", forward)) == 1
    (gradient,) = (each for each in problems() if (each.m, each.k) == (300, 48))
    assert gradient.out_dtype == "bf16" and "sum(" in gradient.epilogue


def test_in_training_rope_joins_the_products_of_many_rows():
    model, tokens = decoder("llama", num_hidden_layers=1).train(), torch.randint(96, (32, 32))
    torch.testing.assert_close(
        compiled(lambda: model(tokens, use_cache=False).logits)(),
        model(tokens, use_cache=False).logits,
    )
    assert any("acc[n^8]" in problem.epilogue for problem in problems())


@pytest.mark.parametrize(
    "pad",
    [
        lambda x, dim: torch.cat([x, x.new_zeros(*x.shape[:dim], 3, *x.shape[dim + 1 :])], dim),
        lambda x, dim: nn.functional.pad(x, (0, 3 * dim, 0, 3 - 3 * dim)),
    ],
)
def test_a_matrix_and_its_transpose_share_one_padded_copy(pad):
    def gradients(x, weight, input):
        return pad(x, 1) @ weight, pad(x.T, 0) @ input

    given = torch.randn(24, 13), torch.randn(16, 8), torch.randn(24, 8)
    results, (code,) = torch._inductor.utils.run_and_get_code(compiled(gradients), *given)
    torch.testing.assert_close(results, gradients(*given))
    assert code.count("= empty_strided_cpu(") == 1


def test_a_table_of_sines_is_computed_once_for_all_heads():
    def rotate(heads, angles):
        return heads * (2 * angles).sin()

    given = torch.randn(8, 24, 16), torch.randn(24, 16)
    result, (code,) = torch._inductor.utils.run_and_get_code(compiled(rotate), *given)
    torch.testing.assert_close(result, rotate(*given))
    assert "= empty_strided_cpu((24, 16)" in code


@pytest.mark.parametrize("dynamic", [False, True])
@torch.no_grad()
def test_a_product_starts_the_softmax_of_its_stored_logits(dynamic):
    from torch._inductor.inductor_prims import prepare_softmax_online

    def statistics(x):
        logits = head(x)
        # It is what Inductor makes of a softmax on a GPU.
        return logits, *prepare_softmax_online(logits.float().flatten(0, 1), 1)

    torch.manual_seed(0)
    head, x = nn.Linear(16, 4160).bfloat16(), 20 * torch.randn(2, 130, 16).bfloat16()
    head.bias[64:200] = -torch.inf
    function = compiled(statistics, dynamic=dynamic)
    for _ in range(2):
        logits, top, total = function(x)
        rows = logits.float().flatten(0, 1)
        assert torch.equal(top, rows.amax(1, True))
        torch.testing.assert_close(total, (rows - top).exp().sum(1, True))
        (site,) = sites()
        assert site.problem.epilogue.count("[m,n/64]: f32 =") == 2
        run_fallbacks_instead()
