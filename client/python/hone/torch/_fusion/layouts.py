"""Who relies on how a value lies in memory, and so where a rewrite may not change that.

Inductor's own kernels take any strides. For a custom op, it may keep no more than their order, and
it takes that from the graph as the pass leaves it.
"""

from collections.abc import Iterator

from torch._inductor import inductor_prims
from torch.fx import Node

from hone.torch._fusion.graph import Editor, aten, is_view, name_of, reachable, strides

# Inductor may do them in their first argument's memory.
_WRITES = {
    aten.index_put.default,
    aten._unsafe_index_put.default,
    aten.diagonal_scatter.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
}
# Their results lie by rows, however their operands lie.
_PRODUCTS = {aten.mm.default, aten.addmm.default, aten.bmm.default, aten.baddbmm.default}


def _namespace(node: Node) -> str:
    return str(getattr(node.target, "namespace", "aten"))


def _relies_on_strides(node: Node) -> bool:
    """A view that is not followed, a custom op, a user's Triton kernel or a subgraph."""
    if _namespace(node) in ("aten", "prims", "hone"):
        return getattr(node.target, "is_view", False) and not is_view(node)
    return not name_of(node).startswith("flex_attention")


def _in_its_memory(node: Node) -> Iterator[Node]:
    return (x for x in node.users if is_view(x) or (x.target in _WRITES and x.args[0] is node))


def _lying_like_it(node: Node) -> Iterator[Node]:
    """Most ops give their result the order of an input's strides."""
    return (x for x in node.users if x.target not in _PRODUCTS and _namespace(x) != "hone")


def needs_its_strides(node: Node) -> bool:
    """If not, it may become some columns of a wider matrix. Autograd relies on the outputs'."""
    users = (x for each in reachable([node], _in_its_memory) for x in each.users)
    return any(x.op == "output" or _relies_on_strides(x) for x in users)


def needs_its_order(node: Node) -> bool:
    """If not, its dimensions may lie in another order."""
    later = reachable([node], _lying_like_it) - {node}
    return needs_its_strides(node) or any(map(_relies_on_strides, later))


def lying_as(editor: Editor, node: Node, other: Node) -> Node:
    """With the strides of the node that it is to replace, if those are needed."""
    if not needs_its_order(other):
        return node
    wanted = [editor.size(stride) for stride in strides(other)]
    return editor.call(inductor_prims.force_stride_order, node, wanted)
