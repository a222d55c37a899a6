"""Keeps an epilogue's outputs true to each other.

Later kernels read a 16-bit output as it was rounded. If its maximum, a wider copy or a sum of its
exponentials came from the value before rounding, a softmax of the two would not sum to 1.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

from hone.torch._fusion.graph import value
from hone.torch._fusion.outputs import Output
from hone.torch._fusion.pointwise import FLOATS
from hone.torch._fusion.region import Region
from hone.torch._fusion.term import Term, walk


def _shows_rounding(output: Output) -> bool:
    """A plain sum, such as a norm's, averages it away."""
    is_sum = "sum" in (output.reducer, output.term.op == "block" and output.term.data[0])
    has_powers = any(term.op == "exp" for term in walk(output.term))
    return output.dtype.itemsize > 2 and (has_powers or not is_sum)


def from_stored_values(region: Region, outputs: Sequence[Output]) -> list[Output]:
    """The same outputs, which read a stored value as rounded if any would show the difference."""
    shown = set(walk(*(each.term for each in outputs if _shows_rounding(each))))
    stored = {
        placed.term: FLOATS[value(node).dtype]
        for output in outputs
        for node in output.nodes
        if value(node).itemsize == 2
        and not ((placed := region.values[node]).reducer or placed.block)
        and placed.term in shown
    }

    @functools.cache
    def read(term: Term) -> Term:
        own = computed(term)
        return region.terms("round", own, data=stored[term]) if term in stored else own

    def computed(term: Term) -> Term:
        inputs = tuple(map(read, term.inputs))
        return term if inputs == term.inputs else region.terms(term.op, *inputs, data=term.data)

    def is_the_store(output: Output) -> bool:
        return not output.reducer and stored.get(output.term) == FLOATS.get(output.dtype)

    return [replace(x, term=(computed if is_the_store(x) else read)(x.term)) for x in outputs]
