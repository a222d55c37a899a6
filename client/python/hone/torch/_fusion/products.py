"""The nodes of a graph that are products, and how their operands lie in memory."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from hone._packing.operands import BLOCK
from hone.torch import _calls, _quantised
from hone.torch._fused.spec import Kind
from hone.torch._fusion.graph import (
    Editor,
    Size,
    UnfusableError,
    arguments_of,
    aten,
    plain,
    shape,
    strides,
    value,
)

KINDS: dict[Any, Kind] = {
    aten.mm.default: "plain",
    aten.bmm.default: "batched",
    aten.bmm.dtype: "batched",
    aten._scaled_mm.default: "scaled",
    aten._grouped_mm.default: "grouped",
    torch.ops.hone.quantised.default: "quantised",
}
_WITH_ADDEND = {aten.addmm.default: aten.mm.default, aten.baddbmm.default: aten.bmm.default}
_PATCHED_LAYERS = {torch.ops.hone.linear.default, torch.ops.hone.linear_no_gradient.default}
_FP8_NAMES = {torch.float8_e4m3fn: "e4m3", torch.float8_e5m2: "e5m2"}


@dataclass(frozen=True)
class Matrix:
    node: Node
    column_major: bool = False
    leading: int = 0  # Zero if it is packed.
    is_copied: bool = False  # By Inductor, since it lies in neither order.


@dataclass
class Product:
    node: Node
    kind: Kind
    sizes: dict[str, Size]  # Of "b", "m", "n" and "k".
    a: Matrix
    b: Matrix
    fields: dict[str, Any]  # Of its `hone.Problem`.
    further: dict[str, Matrix] = field(default_factory=dict)  # Scales and offsets, by name.

    @property
    def found_scales(self) -> tuple[Size, ...]:
        """The shape of the `a_scale` that its kernel writes, if it does."""
        if self.fields.get("quantise") != "on" or "a_scale" in self.further:
            return ()
        blocks = (-(-self.sizes["k"] // BLOCK),) if self.fields["scaling"] == "block" else ()
        return self.sizes["m"], *blocks


def is_linear_in_rows(node: Node) -> bool:
    """Whether it is a product of two matrices, and scaling a row of A just scales one of it."""
    if KINDS.get(node.target) == "quantised":
        return "a_scale" not in _quantised.operands_of(*node.args[1:]).named
    return node.target is aten.mm.default


def layer_name(node: Node) -> str:
    """Repeated blocks get one name."""
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    path = list(stack.values())[-1][0] if stack else ""
    words = re.findall(r"\w+", re.sub(r"^[LG]\[[^]]*\]|\._modules", "", path))
    return ".".join([*("*" if x.isdigit() else x for x in words[:-1]), *words[-1:]]) or "matmul"


def _matrix(node: Node, usually_column_major: bool) -> Matrix:
    *batch, rows, columns = shape(node)
    *batch_stride, row_stride, column_stride = strides(node)
    for column_major in (usually_column_major, not usually_column_major):
        inner, outer = (rows, columns) if column_major else (columns, rows)
        step, leading = (row_stride, column_stride) if column_major else (column_stride, row_stride)
        leading = inner if outer == 1 else leading
        is_padded = isinstance(leading, int) and isinstance(inner, int) and leading > inner
        if (inner == 1 or step == 1) and (leading == inner or is_padded):
            if batch and batch != [1] and batch_stride != [plain(leading * outer)]:
                break
            return Matrix(node, column_major, leading if is_padded else 0)
    if batch:
        raise UnfusableError("an operand's batches do not follow each other in memory")
    return Matrix(node, usually_column_major, 0, is_copied=True)


def _plain_type(a: Node, b: Node, result: Node) -> dict[str, Any]:
    if value(a).dtype not in _calls.TYPE_NAMES or value(result).dtype not in _calls.TYPE_NAMES:
        raise UnfusableError("hone has no products of this type")
    name = _calls.type_name(value(a))
    if isinstance(name, _calls.Declined):
        raise UnfusableError(name.reason)
    return {"a_dtype": name}


def _add_scales(product: Product, given: dict[str, Any]) -> None:
    a, b, a_scale, b_scale = (given[name] for name in ("self", "mat2", "scale_a", "scale_b"))
    scale_shapes = shape(a_scale), shape(b_scale)
    by_row = scale_shapes == ((product.sizes["m"], 1), (1, product.sizes["n"]))
    by_tensor = all(math.prod(each) == 1 for each in scale_shapes)
    if (
        not (by_row or by_tensor)
        or {value(a_scale).dtype, value(b_scale).dtype} != {torch.float32}
        or not {value(a).dtype, value(b).dtype} <= set(_FP8_NAMES)
        or value(product.node).dtype not in _calls.TYPE_NAMES
        or given["scale_result"] is not None
    ):
        raise UnfusableError("hone takes FP8 with f32 scales by tensor or row, into a wider type")
    product.further = {"a_scale": Matrix(a_scale), "b_scale": Matrix(b_scale)}
    product.fields = {
        "a_dtype": _FP8_NAMES[value(a).dtype],
        "b_dtype": _FP8_NAMES[value(b).dtype],
        "scaling": "tensor" if by_tensor else "row",
        "numerics": "fast" if given["use_fast_accum"] else "",
    }


def _add_format(product: Product) -> None:
    weight = _quantised.operands_of(*product.node.args[1:])
    fakes = {name: value(node) for name, node in weight.named.items()}
    sizes = [product.sizes["n"], product.sizes["k"], *shape(product.b.node)]
    if not all(
        isinstance(each, int) for each in (*sizes, *(y for x in fakes.values() for y in x.shape))
    ):
        raise UnfusableError("the size of its weight varies")
    product.fields = weight._replace(named=fakes).fields(value(product.node).dtype)
    by_columns = weight.form.scaling == "block"
    product.further = {name: Matrix(node, by_columns) for name, node in weight.named.items()}


def describe(node: Node) -> Product:
    """Of a node in `KINDS`, or one that adds to such a product. It raises if hone leaves that."""
    given = arguments_of(node)
    kind = KINDS[_WITH_ADDEND.get(node.target, node.target)]
    a, b = node.args[1:3] if node.target in _WITH_ADDEND else node.args[:2]
    if not (value(node).is_cuda or value(node).is_cpu) or value(a).layout != torch.strided:
        raise UnfusableError("hone has no products on this device, or of sparse tensors")
    if kind == "grouped" and (value(a).dim() != 2 or value(b).dim() != 3):
        raise UnfusableError("its groups are not runs of rows")
    if free_unbacked_symbols([value(a), value(b)]):
        raise UnfusableError("a size depends on a tensor's values")
    *batch, m, k = shape(a)
    sizes = {"b": batch[0] if batch else 1, "m": m, "n": shape(b)[-1], "k": k}
    if sizes["n"] == 1:
        raise UnfusableError("it has one column")
    if 0 in sizes.values() or k == 1:
        raise UnfusableError("it has nothing to sum")

    product = Product(node, kind, sizes, _matrix(a, False), _matrix(b, True), {})
    if kind == "scaled":
        _add_scales(product, given)
    elif kind == "quantised":
        _add_format(product)
    else:
        product.fields = _plain_type(a, b, node)
    if kind == "grouped":
        groups = shape(b)[0]
        if given["bias"] is not None or product.a.column_major or not isinstance(groups, int):
            raise UnfusableError("it has a bias, a column-major A, or a varying number of groups")
        product.further = {"offsets": Matrix(given["offs"])}
        product.fields["groups"] = groups
    return product


def _unpatch(editor: Editor, node: Node) -> Node:
    """Gives the product of a layer that `patch` has made an op."""
    input, weight, bias, _, k_by_n, _ = node.args
    *batches, k = shape(input)
    rows = editor.reshape(input, [plain(math.prod(batches)), k])
    b = weight if k_by_n else editor.permute(weight, [1, 0])
    operands = (aten.mm.default, rows, b) if bias is None else (aten.addmm.default, bias, rows, b)
    product = editor.call(*operands)
    editor.replace({node: editor.reshape(product, shape(node))})
    return product


def _as_first_scaled_mm(editor: Editor, node: Node) -> Node:
    """`functional.scaled_mm` by tensor or by row is what the older op does."""
    given = arguments_of(node)
    recipes = [*given["recipe_a"], *given["recipe_b"]]
    if recipes not in ([0, 0], [1, 1]) or given["contraction_dim"]:
        return node
    editor.move_to(node)
    tensors = given["self"], given["mat2"], *given["scale_a"], *given["scale_b"], given["bias"]
    older = editor.call(
        aten._scaled_mm.default, *tensors, None, value(node).dtype, given["use_fast_accum"]
    )
    editor.replace({node: older})
    return older


def _split_addend(editor: Editor, node: Node) -> Node:
    """Makes what a product's node adds a node of its own, and returns the bare product."""
    given = arguments_of(node)
    if node.target in _WITH_ADDEND:
        bare = result = editor.call(_WITH_ADDEND[node.target], *node.args[1:3])
        addend = None if given["beta"] == 0 else given["self"]
        if given["alpha"] != 1:
            result = editor.call(aten.mul.Tensor, result, given["alpha"])
            editor.owed.add(result)
    elif given.get("bias") is not None:
        addend = given["bias"]
        bare = result = editor.call(node.target, *(given | {"bias": None}).values())
    else:
        return node
    if addend is not None:
        result = editor.call(aten.add.Tensor, result, addend, alpha=given.get("beta", 1))
        editor.owed.add(result)
        result = editor.cast(result, value(node).dtype)
        editor.owed.add(result)
    editor.replace({node: result})
    return bare


def _is_outer_product(node: Node) -> bool:
    """Such as RoPE's angles. As a broadcast multiplication, it joins one of Inductor's kernels."""
    return shape(node.args[0])[-1] == 1 and value(node).dtype in _calls.TYPE_NAMES


def find_products(editor: Editor) -> tuple[list[Node], list[tuple[Node, str]]]:
    """The bare products that hone takes, in order, and those that it leaves, with the reasons."""
    taken, left = [], []
    for node in list(editor.graph.nodes):
        if node.target in _PATCHED_LAYERS and all(map(editor.can_compute, shape(node))):
            editor.move_to(node)
            node = _unpatch(editor, node)
        if node.target is aten._scaled_mm_v2.default:
            node = _as_first_scaled_mm(editor, node)
        if node.target in (aten.mm.default, aten.bmm.default) and _is_outer_product(node):
            editor.move_to(node)
            product = editor.call(aten.mul.Tensor, *node.args)
            editor.replace({node: editor.contiguous(product)})
            continue
        if node.target not in KINDS and node.target not in _WITH_ADDEND:
            continue
        try:
            describe(node)
        except UnfusableError as error:
            left.append((node, str(error)))
            continue
        editor.move_to(node)
        taken.append(_split_addend(editor, node))
    return taken, left
