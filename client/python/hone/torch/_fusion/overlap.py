"""Which products may start, and read their B, while the kernel before them still runs.

An overlapped launch can start before any number of earlier overlapped ones have ended, but not
before an ordinary launch has started, and that waits for all the work before it. So B is safe to
read once this run of the graph has made one ordinary launch, if the graph does not write B. That
holds even if an optimiser's last kernel wrote it just before. A caller that makes such a launch
itself can vouch for its weights.
"""

from torch import fx
from torch._inductor.pattern_matcher import is_mutation_op
from torch.fx import Node

from hone.torch._fusion.graph import (
    CAST,
    aten,
    base_of,
    is_generated,
    pointwise_sources,
    readers,
    shape,
    value,
)

# Inductor may find that these have nothing to do.
_MAYBE_NO_KERNEL = {CAST, aten.clone.default, aten.copy.default, aten.constant_pad_nd.default}
_IS_VOUCHED_FOR = "hone_is_vouched_for"
_IS_WAITED_FOR = "hone_is_waited_for"


def _needs_a_kernel(node: Node) -> bool:
    if not is_generated(node) or node.target in _MAYBE_NO_KERNEL:
        return False
    return getattr(value(node), "is_cuda", False) and 0 not in shape(node)


def after_an_ordinary_launch(graph: fx.Graph) -> set[Node]:
    """The nodes that need the result of one of Inductor's kernels. The graph must be sorted."""
    found: set[Node] = set()
    for node in graph.nodes:
        tensors = (each for each in node.all_input_nodes if hasattr(value(each), "__len__"))
        if any(each in found or _needs_a_kernel(each) for each in tensors):
            found.add(node)
    return found


def vouch_for(weight: Node) -> None:
    """An ordinary launch always lies between a write to this input and the graph's start."""
    weight.meta[_IS_VOUCHED_FOR] = True


def wait_for(result: Node) -> None:
    """A product of this result gets an ordinary launch, so nothing later starts before that."""
    result.meta[_IS_WAITED_FOR] = True


def may_start_early(a: Node) -> bool:
    return not any(_IS_WAITED_FOR in each.meta for each in pointwise_sources(a))


def may_read_early(weight: Node, is_after_launch: bool) -> bool:
    is_settled = is_after_launch or _IS_VOUCHED_FOR in base_of(weight).meta
    return is_settled and _is_never_written(weight)


def _is_never_written(node: Node) -> bool:
    base = base_of(node)
    return base.op in ("placeholder", "get_attr") and not any(
        each.op == "call_function" and (is_mutation_op(each) or "functional" in str(each.target))
        for each in readers(base)
    )
