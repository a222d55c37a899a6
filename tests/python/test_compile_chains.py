"""Random chains after a product give what eager PyTorch gives. $HONE_SEEDS sets how many graphs."""

import os

import pytest
from compiled_models import (  # noqa: F401
    compiled,
    compiler,
    hone_wins,
    problems,
    run_fallbacks_instead,
)
from random_chains import Chain
from torch_models import torch

CHAINS_IN_GRAPH = 6


def check(chains, function, tokens):
    inputs = [chain.inputs(tokens) for chain in chains]
    copies = [[each.clone() for each in own] for own in inputs]
    for chain, results, own, copy in zip(chains, function(inputs), inputs, copies, strict=True):
        expected = chain.function()(*copy)
        # The inputs follow, since a chain may write them.
        for got, wanted in zip((*results, *own), (*expected, *copy), strict=True):
            bound = (1e-2 if chain.rounds else 1e-4) * max(float(wanted.abs().max()), 1)
            torch.testing.assert_close(
                got, wanted, rtol=0, atol=bound, msg=lambda text, c=chain: f"{text}\n{c.source}"
            )


@pytest.mark.parametrize("seed", range(int(os.environ.get("HONE_SEEDS", "6"))))
def test_random_chains(hone_wins, seed):  # noqa: F811
    torch.manual_seed(seed)
    chains = [Chain(seed * CHAINS_IN_GRAPH + i) for i in range(CHAINS_IN_GRAPH)]
    functions = [chain.function() for chain in chains]
    is_dynamic = seed % 2 == 1
    whole = compiled(lambda inputs: [f(*own) for f, own in zip(functions, inputs, strict=True)])

    def function(inputs):
        for tensor in (each for own in inputs for each in own if is_dynamic):
            for axis, size in enumerate(tensor.shape):
                if size % 5 == 0 or size % 7 == 0:
                    torch._dynamo.maybe_mark_dynamic(tensor, axis)
        return whole(inputs)

    counts = (5, 7) if is_dynamic else (1 if seed % 4 == 2 else 5,)
    for tokens in counts:
        check(chains, function, tokens)
    assert any(problem.epilogue for problem in problems())
    run_fallbacks_instead()
    check(chains, function, counts[0])
