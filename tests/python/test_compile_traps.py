"""Graphs in which a careless fusion would change a result."""

import pytest
from compiled_models import (  # noqa: F401
    compiled,
    compiler,
    distance,
    hone_wins,
    run_fallbacks_instead,
    sites,
)
from torch_models import hits, misaligned, nn, torch

pytestmark = pytest.mark.usefixtures("hone_wins")
F = nn.functional


def check(function, *shapes, **keywords):
    """By hone's kernels and by the fallbacks, it gives eager's values and strides."""
    torch.manual_seed(0)
    inputs = [torch.randn(each) if isinstance(each, tuple) else each for each in shapes]
    whole = compiled(function, **keywords)
    for _ in range(2):
        results = [(torch.manual_seed(1), each(*inputs))[1] for each in (whole, function)]
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3, check_stride=True)
        run_fallbacks_instead()


@pytest.mark.parametrize("sibling", [8, 32])
def test_a_gain_for_each_head_after_a_sibling(sibling):
    def function(x, a, b, gain, w):
        heads = (x @ b).view(-1, 2, 16) * gain[:, None]
        return (x @ a) @ w[:sibling], heads.flatten(1) @ w

    check(function, (9, 16), (16, sibling), (16, 32), (2,), (32, 8))


def test_blocks_that_do_not_divide_the_joined_columns():
    def function(x, a, b, w):
        heads = (x @ a).view(-1, 2, 16)
        return (heads / heads.abs().amax(-1, True)).flatten(1) @ w, (x @ b) @ w[:8]

    check(function, (9, 16), (16, 32), (16, 8), (32, 8))
    assert any("n/16]" in site.problem.epilogue and site.problem.n == 40 for site in sites())


def test_random_numbers_are_drawn_in_the_same_order():
    def function(x, w, v):
        y = x @ w
        return F.dropout(y, 0.5), (y + torch.randn(9, 16)) @ v

    check(function, (9, 32), (32, 16), (16, 16), options={"fallback_random": True})


def test_other_scales_of_rows_are_not_taken_for_a_norm():
    def function(x, w, gain, v):
        h = x @ w
        large = h.exp()
        return (large * (1 / large.sum(-1, True))) @ v, (
            h.square().mean(-1, True).rsqrt() * gain
        ) @ v

    check(function, torch.full((9, 16), 5.25), torch.ones(16, 32), (32,), 100 * torch.ones(32, 8))


def test_views_that_depend_on_strides_get_them():
    def function(x, a, b, c):
        turned = torch.view_as_complex((x @ b).view(9, 4, 2)) * 1j
        return (x @ a).diagonal(), torch.view_as_real(turned), (x @ c).unfold(1, 4, 2)

    check(function, (9, 16), (16, 3), (16, 8), (16, 16))


@pytest.mark.parametrize("mutates", [False, True])
def test_a_custom_op_that_takes_rows_to_be_packed_gets_them_so(mutates):
    """vLLM's op for experts is one. With this tag, Inductor keeps only the strides' order."""

    def read_packed(x, out=None):
        rows = x.as_strided(x.shape, (x.shape[1], 1))
        return rows.clone() if out is None else (out.copy_(rows), None)[1]

    schema = "(Tensor x, Tensor(a!) out) -> ()" if mutates else "(Tensor x) -> Tensor"
    name = f"read_{int(mutates)}"
    with torch.library._scoped_library("trap", "FRAGMENT") as library:
        library.define(name + schema, tags=[torch.Tag.needs_fixed_stride_order])
        library.impl(name, read_packed, "CPU")
        library.impl(name, lambda x, out=None: None if mutates else x.new_empty(x.shape), "Meta")
        op = getattr(torch.ops.trap, name)

        def function(x, a, b, w):
            out = torch.empty(9, 8)
            result = op(x @ a, out) if mutates else op(x @ a)
            return out if mutates else result, (x @ b) @ w

        check(function, (9, 16), (16, 8), (16, 24), (24, 8))


@torch.library.custom_op("trap::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> None:
    x.add_(100)


def test_a_custom_op_changes_the_right_elements_after_an_indexed_write():
    def function(x, a, b, w):
        y, z = x @ a, x @ b
        y[:, torch.tensor([1, 2])] = -5.0
        bump(y[2:, 1:3])
        return y + 1, z @ w

    check(function, (9, 16), (16, 8), (16, 24), (24, 8))


def patches(x, w):
    return F.conv2d(x, w, stride=4) * 2


def gated_attention(q, k, v, mask, gate):
    k, v = (each[:, :, None].expand(1, 2, 2, 32, 16).reshape(1, 4, 32, 16) for each in (k, v))
    mixed = F.scaled_dot_product_attention(q.transpose(1, 2), k, v, mask)
    return (mixed.transpose(1, 2) * gate.sigmoid()).contiguous()


def transposed(x, w, addend):
    return (addend.T + x @ w).atan()


@pytest.mark.parametrize(
    ("first", "shapes"),
    [
        (patches, [(2, 3, 16, 16), (8, 3, 4, 4)]),
        (gated_attention, [(1, 3, 4, 16), *2 * [(1, 2, 32, 16)], (1, 1, 3, 32), (1, 3, 4, 16)]),
        (transposed, [(24, 16), (16, 8), (8, 24)]),
    ],
)
def test_a_custom_op_changes_the_right_elements_far_from_a_product(first, shapes):
    def function(*inputs):
        y = first(*inputs)
        bump(y[0, 1])
        return y + 1

    torch.manual_seed(0)
    inputs = [torch.randn(each).bfloat16() for each in shapes]
    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs), rtol=0.02, atol=0.5)
    assert sites()


def test_a_backward_pass_under_autocast_keeps_the_types_of_its_forward_pass():
    x, weight = torch.randn(9, 16, requires_grad=True), torch.randn(16, 24) / 4

    def function(x):
        return (x.flip(1) @ weight).cos().sum()

    expected, whole = torch.autograd.grad(function(x), x), compiled(function)
    for _ in range(2):
        loss = whole(x)
        with torch.autocast("cpu"):
            torch.testing.assert_close(torch.autograd.grad(loss, x), expected)
        run_fallbacks_instead()


def test_a_weight_between_two_elements_addresses_runs_inductors_kernels():
    x, weight = torch.randn(5, 16), torch.randn(16, 24)
    function = compiled(lambda w: (x @ w).relu())
    for given, count in ((weight, 1), (misaligned(weight), 0)):
        with hits(count):
            torch.testing.assert_close(function(given), (x @ weight).relu())
    assert [(site.declined_calls, bool(site.theirs)) for site in sites()] == [(1, True)]


def test_returned_logits_and_their_loss_see_the_same_values():
    def step(x, w):
        logits = F.linear(x, w).float()
        return F.cross_entropy(logits, labels), logits

    torch.manual_seed(0)
    x, w = torch.randn(256, 16).bfloat16(), torch.randn(4096, 16).bfloat16()
    x[:, 0], w[:, 0] = 10, -10  # Near -100, rounding moves a logit by up to a quarter.
    labels, leaves = F.linear(x, w).argmax(-1), (x.requires_grad_(), w.requires_grad_())
    got, wanted = (torch.autograd.grad(f(x, w)[0], leaves)[0] for f in (compiled(step), step))
    assert distance(got, wanted.double()) < 0.02


@torch.no_grad()
def test_a_maximum_and_a_wider_copy_are_those_of_the_stored_product():
    def function(x, w):
        y = x @ w
        return y, y.float().amax(-1), 2 * y.float()

    y, top, twice = compiled(function)(*(torch.randn(16, 16).bfloat16() for _ in range(2)))
    assert torch.equal(top, y.float().amax(-1)) and torch.equal(twice, 2 * y.float())
    assert "max(" in sites()[0].problem.epilogue


@pytest.mark.parametrize("queries", [1, 20])
@torch.no_grad()
def test_heads_that_are_tiled_are_not_taken_as_repeated(queries):
    def function(q, k, v, mask):
        k, v = (x[:, :, None].expand(4, 2, 1, 9, 16).reshape(1, 8, 9, 16) for x in (k, v))
        return F.scaled_dot_product_attention(q, k, v, mask)

    shapes = (1, 8, queries, 16), (1, 2, 9, 16), (1, 2, 9, 16), (queries, 9)
    inputs = [torch.randn(each).bfloat16() for each in shapes]
    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs), rtol=0.03, atol=0.03)


def test_a_pointwise_op_with_two_results():
    def function(x, w):
        y = x @ w
        return y, *torch.frexp(y.abs().amax(1)), *torch.frexp(x.sin())

    check(function, (9, 16), (16, 8))


@torch.no_grad()
def test_a_sum_in_f32_is_not_rounded_because_its_narrow_copy_is_stored():
    def function(x, w, stream):
        total = stream + (x @ w).float()
        return total, total.bfloat16()

    x, w, stream = torch.ones(4, 16).bfloat16(), torch.ones(16, 8).bfloat16(), torch.rand(4, 8)
    total, narrow = compiled(function)(x, w, stream)
    assert torch.equal(total, stream + 16) and torch.equal(narrow, total.bfloat16())
    assert "y1[m,n]" in sites()[0].problem.epilogue
