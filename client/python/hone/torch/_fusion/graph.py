"""Reading and extending the graph that Inductor has after autograd."""

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._inductor.pattern_matcher import is_mutation_op
from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv

aten = torch.ops.aten
CAST = torch.ops.prims.convert_element_type.default

RESHAPES = {
    aten.reshape.default,
    aten.view.default,
    aten._unsafe_view.default,
    aten.unsqueeze.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.alias.default,
}
SPLITS = {aten.split.Tensor, aten.split_with_sizes.default, aten.unbind.int}
SLICES = {aten.slice.Tensor, aten.select.int, operator.getitem}
_VIEWS = RESHAPES | SPLITS | SLICES | {aten.permute.default, aten.expand.default}

# Inductor generates their kernels itself, and fuses pointwise nodes into those.
_GENERATED = {
    aten.cat.default,
    aten.constant_pad_nd.default,
    aten.copy.default,
    aten.copy_.default,
    aten.embedding.default,
    aten.gather.default,
    aten.index.Tensor,
    aten.index_put.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
    aten.var_mean.correction,
    CAST,
}

# A Python integer, or a sympy expression of the graph's dynamic sizes.
Size = Any


class UnfusableError(Exception):
    """Why a node stays Inductor's. The text is shown in `hone.torch.report()`."""


def value(node: Node) -> Any:
    """The node's fake tensor, if it gives a tensor."""
    return node.meta.get("val")


def size_of(size: int | torch.SymInt) -> Size:
    expression = size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)
    return plain(expression)


def plain(size: Size) -> Size:
    """The one spelling of a size, so that `==` compares sizes."""
    expanded = size if isinstance(size, int) else sympy.cancel(size)
    return int(expanded) if isinstance(expanded, sympy.Integer) else expanded


def quotient(size: Size, by: Size) -> Size:
    both_known = isinstance(size, int) and isinstance(by, int)
    return size // by if both_known and size % by == 0 else plain(sympy.sympify(size) / by)


def shape(node: Node) -> tuple[Size, ...]:
    return tuple(map(size_of, value(node).shape))


def strides(node: Node) -> tuple[Size, ...]:
    return tuple(map(size_of, value(node).stride()))


def arguments_of(node: Node) -> dict[str, Any]:
    """All of an op's arguments, by name."""
    schema = node.target._schema.arguments
    given = dict(zip((each.name for each in schema), node.args, strict=False)) | node.kwargs
    return {each.name: given.get(each.name, each.default_value) for each in schema}


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return node.args[0].target in SPLITS
    return node.op == "call_function" and node.target in _VIEWS


def base_of(node: Node) -> Node:
    while is_view(node):
        node = node.args[0]
    return node


def readers(node: Node) -> Iterator[Node]:
    """Its users, and in place of a view that view's readers."""
    for user in node.users:
        yield from readers(user) if is_view(user) else (user,)


def is_pointwise(node: Node) -> bool:
    """With one result, which `frexp` is not."""
    is_tagged = torch.Tag.pointwise in getattr(node.target, "tags", ())
    return node.target is CAST or (is_tagged and isinstance(value(node), torch.Tensor))


def is_generated(node: Node) -> bool:
    is_reduction = torch.Tag.reduction in getattr(node.target, "tags", ())
    is_softmax = "prepare_softmax" in str(node.target)
    return is_pointwise(node) or is_reduction or is_softmax or node.target in _GENERATED


def name_of(node: Node) -> str:
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def reachable(starts: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The starts, and all that some steps lead to from them."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        for each in step(waiting.pop()):
            if each not in found:
                found.add(each)
                waiting.append(each)
    return found


def descendants(nodes: Iterable[Node]) -> set[Node]:
    return reachable(nodes, lambda node: node.users)


def pointwise_sources(node: Node) -> set[Node]:
    """It, and all that it is computed from by views and pointwise nodes alone."""
    return reachable(
        [node], lambda each: each.all_input_nodes if is_view(each) or is_pointwise(each) else ()
    )


def identity(argument: Any) -> Hashable:
    """Equal for equal views of one node, which a graph repeats for each of their readers."""
    if isinstance(argument, list | tuple):
        return tuple(map(identity, argument))
    if not isinstance(argument, Node):
        return type(argument), argument
    if isinstance(value(argument), torch.SymInt):
        return sympy.Expr, size_of(value(argument))
    return (argument.target, identity(argument.args)) if is_view(argument) else argument


def _must_keep_its_place(node: Node) -> bool:
    """Whether it writes to memory, or takes the next numbers from a generator."""
    if node.op != "call_function":
        return False
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        return bool(arguments_of(node).get("dropout_p") != 0)
    return is_mutation_op(node) or "rng_state" in name_of(node)


class Editor:
    """Adds nodes with their fake tensors. It leaves the graph to be sorted afterwards."""

    def __init__(self, graph: fx.Graph) -> None:
        self.graph = graph
        # Nodes with the same number may change places, as far as their inputs allow.
        self.epochs: dict[Node, int] = {}
        # Parts of a product that were made nodes of their own, which its epilogue must take back.
        self.owed: set[Node] = set()
        # Nodes that compute a row's scale, which each epilogue that needs it repeats.
        self.repeatable: set[Node] = set()
        # The sums and the scaling that the products on both sides of a norm have taken over.
        self.of_norms: set[Node] = set()
        self._anchor: Node | None = None
        self._made: dict[Hashable, Node] = {}
        self._sizes: dict[Size, tuple[Node, int | None]] = {}
        epoch = 0
        for node in graph.nodes:
            epoch += _must_keep_its_place(node)
            self.epochs[node] = epoch
            if node.op != "placeholder":
                continue
            if isinstance(value(node), torch.SymInt):
                self._sizes[size_of(value(node))] = node, None
            elif isinstance(value(node), torch.Tensor):
                self._fake_mode = value(node).fake_mode
                for axis, size in enumerate(shape(node)):
                    self._sizes.setdefault(size, (node, axis))

    def move_to(self, anchor: Node) -> None:
        """New nodes go before this one, and are said to come from its layer."""
        self._anchor = anchor
        self._fake_mode = value(anchor).fake_mode

    def call(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        assert self._anchor is not None
        fake_args, fake_kwargs = fx.map_arg((args, kwargs), value)
        with self._fake_mode, enable_python_dispatcher():
            fake = target(*fake_args, **fake_kwargs)
        with self.graph.inserting_before(self._anchor):
            node = self.graph.call_function(target, args, kwargs)
        for key in ("nn_module_stack", "fwd_nn_module_stack", "partitioner_tag", "stack_trace"):
            if key in self._anchor.meta:
                node.meta[key] = self._anchor.meta[key]
        node.meta["val"] = fake
        self.epochs[node] = self.epochs[self._anchor]
        return node

    def shared(self, target: Any, *args: Any) -> Node:
        """As `call`, but all that ask for the same get one node."""
        key = target, identity(args), self.epochs[self._anchor]
        if key not in self._made or self._made[key]._erased:
            self._made[key] = self.call(target, *args)
        return self._made[key]

    def can_compute(self, size: Size) -> bool:
        if isinstance(size, int | sympy.Integer) or size in self._sizes:
            return True
        if isinstance(size, sympy.Pow):
            return bool(size.exp.is_Integer and size.exp > 0) and self.can_compute(size.base)
        is_composite = isinstance(size, sympy.Add | sympy.Mul | FloorDiv)
        return is_composite and all(map(self.can_compute, size.args))

    def size(self, size: Size) -> int | Node:
        """Computes it from the graph's inputs alone. See `can_compute`."""
        if isinstance(size, int | sympy.Integer):
            return int(size)
        if size in self._sizes:
            node, axis = self._sizes[size]
            return node if axis is None else self.shared(aten.sym_size.int, node, axis)
        if isinstance(size, sympy.Pow):
            combine, terms = operator.mul, [size.base] * int(size.exp)
        else:
            combine = {sympy.Add: operator.add, sympy.Mul: operator.mul}.get(
                type(size), operator.floordiv
            )
            terms = size.args
        return functools.reduce(lambda a, b: self.shared(combine, a, b), map(self.size, terms))

    def reshape(self, node: Node, sizes: Sequence[Size]) -> Node:
        if shape(node) == tuple(sizes):
            return node
        return self.shared(aten.reshape.default, node, [self.size(size) for size in sizes])

    def permute(self, node: Node, order: Sequence[int]) -> Node:
        is_in_order = list(order) == sorted(order)
        return node if is_in_order else self.shared(aten.permute.default, node, list(order))

    def contiguous(self, node: Node) -> Node:
        if value(node).is_contiguous():
            return node
        return self.call(aten.clone.default, node, memory_format=torch.contiguous_format)

    def cast(self, node: Node, dtype: torch.dtype) -> Node:
        return node if value(node).dtype == dtype else self.call(CAST, node, dtype)

    def replace(self, replacements: dict[Node, Node]) -> None:
        """It also erases all that only the old nodes needed, unless that writes or draws."""
        for old, new in replacements.items():
            old.replace_all_uses_with(new)
        waiting = list(replacements)
        while waiting:
            node = waiting.pop()
            is_unused = node.op == "call_function" and not (node._erased or node.users)
            # PyTorch takes any attention to draw, even with no dropout.
            if is_unused and not (
                node.is_impure(impure_random=False) or _must_keep_its_place(node)
            ):
                waiting += node.all_input_nodes
                self.graph.erase_node(node)
