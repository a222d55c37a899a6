"""Replaces each product, with the nodes that its epilogue takes, by hone's op."""

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import fx
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Node

from hone.torch._fused.definition import OP
from hone.torch._fused.op import note_graph
from hone.torch._fused.spec import Graph, Origin, Spec, TensorSpec
from hone.torch._fusion import copies, cut, overlap
from hone.torch._fusion.attention import take_attention_apart
from hone.torch._fusion.epilogue import Epilogue, write_epilogue
from hone.torch._fusion.graph import (
    CAST,
    Editor,
    Size,
    UnfusableError,
    aten,
    base_of,
    descendants,
    identity,
    is_generated,
    is_view,
    name_of,
    reachable,
    shape,
    value,
)
from hone.torch._fusion.norms import take_norms_apart
from hone.torch._fusion.operands import view_of
from hone.torch._fusion.outputs import arrange, leaving, views_of
from hone.torch._fusion.patches import multiply_patches
from hone.torch._fusion.pointwise import FLOATS
from hone.torch._fusion.products import Matrix, Product, describe, find_products, layer_name
from hone.torch._fusion.region import Region
from hone.torch._fusion.residuals import widen_residuals
from hone.torch._fusion.softmax import start_softmaxes
from hone.torch._moe import op as moe

_MAX_PARTS = 3
# On a GPU, no tile may span two parts.
_PART_MULTIPLE = 64
# With so many rows, an epilogue saves more than one launch for several products does.
_MANY_ROWS = 1024
# A wider product is a head, whose result would need three times the memory if it were kept in f32.
_MAX_WIDE_COLUMNS = 32768
_IS_FREE = "it joins a kernel that Inductor needs anyway"


@dataclass(frozen=True)
class Settings:
    budget_s: float
    fuses: bool  # False if every node's rounding must be kept.
    overlaps: bool


@dataclass(frozen=True)
class _Fusion:
    region: Region
    epilogue: Epilogue
    origin: Origin


def _siblings(editor: Editor, products: Sequence[Node]) -> list[list[Node]]:
    """The products in groups that could each be one launch, in the order of their first ones."""
    groups: list[list[Node]] = []
    latest: dict[object, list[Node]] = {}
    for node in products:
        product = describe(node)
        n, b = product.sizes["n"], product.b
        multiple = _PART_MULTIPLE if value(node).is_cuda else 1
        can_join = product.kind == "plain" and isinstance(n, int) and n % multiple == 0
        key = (identity(product.a.node), b.column_major, value(node).dtype, editor.epochs[node])
        group = latest.get(key) if can_join and not b.leading else None
        if group is None or len(group) == _MAX_PARTS or node in descendants(group):
            groups.append(group := [])
        if can_join and not b.leading:
            latest[key] = group
        group.append(node)
    return groups


def _is_wide(fusion: _Fusion) -> bool:
    """Beside a norm, a fallback would round both the product and what it stores of it.

    Inductor alone rounds one of the two, unless it stores fewer values, as after a gate.
    """
    region = fusion.region
    first, n = region.products[0], region.sizes["n"]
    a = value(first.a.node)
    if first.kind == "batched":
        return bool(value(first.node).dtype != a.dtype)
    # On a CPU, a product in f32 would be several times slower.
    if first.kind != "plain" or a.dtype != torch.bfloat16 or not a.is_cuda:
        return False
    if region.editor.of_norms.isdisjoint(region.values) or not isinstance(n, int):
        return False
    stored: int = sum(x.width for x in fusion.epilogue.outputs.values() if "n" in x.axes)
    return n <= min(stored, _MAX_WIDE_COLUMNS)


def _pass_of(node: Node) -> str:
    return "backward" if "backward" in node.meta.get("partitioner_tag", "") else "forward"


def _is_plumbing(node: Node) -> bool:
    return is_view(node) or node.target in (CAST, aten.clone.default)


def _origin(grown: Region, region: Region, inlined: set[Node], limit: str) -> Origin:
    nodes = [each.node for each in region.products]
    names = [layer_name(node) for node in nodes]
    name = "+".join([names[0], *(each.rpartition(".")[2] for each in names[1:])])
    computed = [*(x for x in region.editor.epochs if x in inlined), *region.values]
    fused = [name_of(x) for x in computed if not (_is_plumbing(x) or x in nodes)]
    rest = reachable(leaving(region), lambda node: filter(_is_plumbing, node.users))
    stops = {
        f"{name_of(user)}: {grown.refusals.get(user) or limit or _IS_FREE}"
        for node in rest
        for user in node.users
        if is_generated(user) and not _is_plumbing(user) and user not in region.values
    }
    texts = ", ".join(dict.fromkeys(fused)), "; ".join(sorted(stops))
    return Origin(name, _pass_of(nodes[0]), *texts)


class _Rewriter:
    def __init__(self, graph: fx.Graph, settings: Settings) -> None:
        self._editor, self._settings = Editor(graph), settings
        self._keeps_strides = any("as_strided" in name_of(node) for node in graph.nodes)
        self._pending: set[Node] = set()
        self._with_copied_weights: set[Node] = set()
        self._ops: dict[Node, tuple[Spec, Origin]] = {}

    def run(self) -> None:
        editor = self._editor
        if self._settings.fuses and not self._keeps_strides:
            take_attention_apart(editor)
            multiply_patches(editor)
        products, left = find_products(editor)
        left_alone = [
            Origin(layer_name(node), _pass_of(node), "", f"{name_of(node)}: {why}")
            for node, why in left
        ]
        for each in products:
            if each.target is aten.mm.default:
                copies.pad_once(editor, each)
        if self._settings.fuses:
            copies.write_tables_once(editor)
            widen_residuals(editor, products)
            take_norms_apart(editor, products)
            cut.repeat_widening_casts(editor, products)
            start_softmaxes(editor, products)
        self._pending = set(products)
        # Where two products' results meet, the later one's epilogue should join them.
        for group in reversed(_siblings(editor, products)):
            if len(group) == 1 or not self._try(group):
                for node in reversed(group):
                    self._try([node])
        stable_topological_sort(editor.graph)
        self._describe_ops(left_alone)

    def _attempts(self, nodes: Sequence[Node]) -> Iterator[tuple[set[Node] | None, bool]]:
        """The nodes that a region may take, and whether slices, from the most to the fewest."""
        is_alone, rows = len(nodes) == 1, shape(nodes[0])[0]
        if self._settings.fuses:
            yield None, True
            if is_alone:
                yield None, False
            elif isinstance(rows, int) and rows >= _MANY_ROWS:
                return
        yield self._editor.owed, False
        if is_alone:
            yield set(), False

    def _try(self, nodes: Sequence[Node]) -> bool:
        products = [describe(node) for node in nodes]
        if any(x.b.node in descendants(nodes) for x in products[1:]):
            return False
        limit = "" if self._settings.fuses else "each node's rounding is to be kept"
        for allowed, may_slice in self._attempts(nodes):
            try:
                fusion = self._plan(products, allowed, may_slice, limit)
            except UnfusableError as error:
                limit = limit or str(error)
                continue
            self._pending -= set(nodes)
            self._apply(fusion)
            return True
        return False

    def _plan(
        self, products: Sequence[Product], allowed: set[Node] | None, may_slice: bool, limit: str
    ) -> _Fusion:
        grown = Region(self._editor, products)
        grown.grow(allowed, may_slice)
        kept = cut.nodes_to_keep(grown)
        inlined = cut.nodes_to_inline(grown, kept, self._pending) if self._settings.fuses else set()
        region = Region(self._editor, products, inlined)
        region.grow(kept)
        epilogue = write_epilogue(region, arrange(region, self._keeps_strides))
        return _Fusion(region, epilogue, _origin(grown, region, inlined, limit))

    def _apply(self, fusion: _Fusion) -> None:
        editor, region, epilogue = self._editor, fusion.region, fusion.epilogue
        first, sizes = region.products[0], region.sizes
        editor.move_to(first.node)
        roles = {size: role for role, size in sizes.items() if not isinstance(size, int)}

        def spec_of(name: str, dtype: torch.dtype, extents: Sequence[Size]) -> TensorSpec:
            own = tuple(size if isinstance(size, int) else roles[size] for size in extents)
            return TensorSpec(name, str(dtype).removeprefix("torch."), own)

        inputs: dict[TensorSpec, Node] = {}

        def add_input(name: str, node: Node, matrix: Matrix | None = None) -> None:
            spec = spec_of(name, value(node).dtype, shape(node))
            if matrix is not None:
                spec = replace(spec, column_major=matrix.column_major, leading=matrix.leading)
            inputs[spec] = node

        add_input("A", first.a.node, first.a)
        for i, product in enumerate(region.products):
            add_input(f"b_{i}" if i else "B", product.b.node, product.b)
        for name, matrix in first.further.items():
            add_input(name, matrix.node, matrix)
        for each in epilogue.inputs:
            add_input(each.name, view_of(editor, each.operand, sizes, each.thinning))

        outputs = [
            spec_of(name, x.dtype, [(sizes | {"n": x.width})[axis] for axis in x.axes])
            for name, x in epilogue.outputs.items()
        ]
        d = epilogue.outputs["D"]
        real = torch.promote_types(d.dtype, torch.float32)
        scratch = [
            spec_of(name, real, [*(sizes[axis] for axis in d.axes[:-1]), blocks])
            for name, blocks in epilogue.scratch.items()
        ]
        if extents := first.found_scales:
            scales = spec_of("a_scale", torch.float32, extents)
            scratch.append(replace(scales, column_major=len(extents) == 2))
        fields = first.fields | {"epilogue": epilogue.text, "out_dtype": FLOATS.get(d.dtype, "s8")}
        symbols = {role: str(size) for size, role in roles.items()}
        tensors = tuple(inputs), tuple(outputs), tuple(scratch)
        device = str(value(first.node).device)
        spec = Spec(first.kind, device, *tensors, symbols, fields, _is_wide(fusion))

        op = editor.call(OP, list(inputs.values()), spec.text(), "")
        fakes = [value(node) for node in inputs.values()]
        found = spec.sizes_of(fakes)
        with fakes[0].fake_mode:
            wanted = [each.empty(found, fakes[0].device) for each in inputs]
        op.meta["eager_input_vals"] = (wanted, "", ""), {}  # Inductor gives the op these strides.
        for base in filter(is_generated, map(base_of, inputs.values())):
            copies.write_once(base)
        self._ops[op] = spec, fusion.origin
        if any(each.b.is_copied for each in region.products):
            self._with_copied_weights.add(op)
        replacements: dict[Node, Node] = {}
        for i, output in enumerate(epilogue.outputs.values()):
            replacements |= views_of(editor, region, output, editor.call(operator.getitem, op, i))
        editor.replace(replacements)

    def _describe_ops(self, left_alone: list[Origin]) -> None:
        """Gives each op its final text, and the first the list of all, for tuning them at once."""
        ops = [node for node in self._editor.graph.nodes if node in self._ops]
        after_launch = overlap.after_an_ordinary_launch(self._editor.graph)
        counts: Counter[str] = Counter()
        for op in ops:
            spec, origin = self._ops[op]
            operands = op.args[0]
            fields = dict(spec.fields)
            a = operands[0]
            if self._settings.overlaps and value(a).is_cuda and overlap.may_start_early(a):
                fields["overlap"] = "on"
                weights = operands[1 : 1 + len(spec.parts)]
                is_safe = all(overlap.may_read_early(x, op in after_launch) for x in weights)
                if is_safe and spec.kind != "grouped" and op not in self._with_copied_weights:
                    fields["constant"] = "b"
            budget_s = self._settings.budget_s
            text = replace(spec, fields=fields, origin=origin, budget_s=budget_s).text()
            op.update_arg(1, text)
            counts[text] += 1
        graph = Graph(dict(counts), left_alone)
        note_graph(graph)
        if ops:
            ops[0].update_arg(2, graph.text())


def fuse_products(graph: fx.Graph, settings: Settings) -> None:
    _Rewriter(graph, settings).run()
    for layer in graph.find_nodes(op="call_function", target=moe.OP):
        is_dynamic = not isinstance(shape(layer)[0], int)
        layer.update_arg(4, moe.with_tuning(str(layer.args[4]), settings.budget_s, is_dynamic))
