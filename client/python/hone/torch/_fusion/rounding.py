"""Keeps an epilogue's outputs true to each other.

Later kernels read a 16-bit output as it was rounded. If its maximum, a wider copy or a sum of its
exponentials came from the value before rounding, a softmax of the two would not sum to 1.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

from torch.fx import Node

from hone.torch._fusion.graph import reachable, value
from hone.torch._fusion.outputs import Output
from hone.torch._fusion.pointwise import FLOATS
from hone.torch._fusion.region import Region
from hone.torch._fusion.term import Term, walk


def _shows_rounding(output: Output) -> bool:
    """A plain sum, such as a norm's, averages it away."""
    is_sum = "sum" in (output.reducer, output.term.op == "block" and output.term.data[0])
    has_powers = any(term.op == "exp" for term in walk(output.term))
    return output.dtype.itemsize > 2 and (has_powers or not is_sum)


def _sources(region: Region, output: Output) -> set[Node]:
    """Terms cannot tell, since a sum in f32 and its cast to 16 bits are one term."""

    def inputs(node: Node) -> list[Node]:
        return [each for each in region.inputs_of(node) if each in region.values]

    return set(reachable([x for node in output.nodes for x in inputs(node)], inputs))


def _with_rounding(region: Region, output: Output, stored: set[Node]) -> Output:
    types = {region.values[node].term: FLOATS[value(node).dtype] for node in stored}

    @functools.cache
    def read(term: Term) -> Term:
        inputs = tuple(map(read, term.inputs))
        own = term if inputs == term.inputs else region.terms(term.op, *inputs, data=term.data)
        return region.terms("round", own, data=types[term]) if term in types else own

    return replace(output, term=read(output.term))


def from_stored_values(region: Region, outputs: Sequence[Output]) -> list[Output]:
    """The same outputs, which read a stored value as rounded if any would show the difference."""
    shown = {x for each in outputs if _shows_rounding(each) for x in _sources(region, each)}
    stored = {
        node
        for output in outputs
        for node in output.nodes
        if node in shown and value(node).itemsize == 2 and not region.values[node].block
    }
    return [_with_rounding(region, each, stored & _sources(region, each)) for each in outputs]
