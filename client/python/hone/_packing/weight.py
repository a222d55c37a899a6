"""`pack`, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hone._packing import operands
from hone._packing.formats import FORMATS, Source, Tensors
from hone._packing.layout import Layout, join, split
from hone._packing.operands import A_TYPES, Form, Operands
from hone._weights import interleave

# Before the name of a checkpoint's small tensor that is kept as it came.
_KEPT = "kept_"
_NAMED = ("b_scale", "b_zero", "b_tensor_scale")


@dataclass(frozen=True)
class Description:
    """All of a packed weight but its tensors."""

    format: str
    n: int
    k: int
    form: Form
    values: Layout
    scales: Layout | None = None  # None if they are kept.
    zeros: Layout | None = None
    group_size: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class PackedWeight:
    """A quantised weight that knows its format. `matmul` takes it as `b`."""

    _description: Description
    _tensors: Mapping[str, Tensor]

    def __repr__(self) -> str:
        about = self._description
        return f"PackedWeight({about.format}, {self.shape}, {' '.join(about.form[:2]).strip()})"

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the B which it stands for: K by N, after the number of experts if it has some."""
        return (*self._tensors["values"].shape[:-2], self._description.k, self._description.n)

    def to(self, device: torch.device | str | int) -> "PackedWeight":
        moved = {name: each.to(torch.device(device)) for name, each in self._tensors.items()}
        return replace(self, _tensors=moved)

    def unpack(self) -> dict[str, Tensor]:
        """The tensors that it was made from, bit for bit."""
        about, tensors = self._description, self._tensors
        result = {x.removeprefix(_KEPT): y for x, y in tensors.items() if x.startswith(_KEPT)}
        codes = operands.codes_of(tensors["values"], about.form)
        if "order" in tensors:
            codes = codes[..., tensors["order"].argsort()]
        result[about.values.name] = about.values.write(codes)
        if about.scales:
            result[about.scales.name] = about.scales.write(tensors["b_scale"].mT)
        if about.zeros:
            shape = (*codes.shape[:-2], -(-about.k // about.group_size), about.n)
            zeros = tensors.get("b_zero")
            if zeros is None:
                zeros = codes.new_full(shape, _middle_code(about.form))
            elif about.form.bits == 4:
                zeros = split(zeros, 4)[..., : about.n]
            result[about.zeros.name] = about.zeros.write(zeros.mT)
        return result

    def _operands(self, dtype: torch.dtype, quantise: str = "") -> Operands:
        """For an A of that type, which has been through `_in_order`."""
        form, tensors = self._description.form, self._tensors
        values = tensors["values"]
        if form.b_dtype == "e4m3":
            quantise = quantise or (form.quantise if operands.multiplies_fp8(values.device) else "")
            scales = tensors["b_scale"], tensors.get("a_scale")
            return operands.of_fp8(values, *scales, quantises=quantise == "on")
        named = {name: tensors[name] for name in _NAMED if name in tensors}
        scales = named["b_scale"]
        scales = scales.float() if scales.dtype in A_TYPES and scales.dtype != dtype else scales
        named["b_scale"] = scales[..., 0, :] if form.scaling == "row" else scales
        return Operands(form._replace(quantise=quantise), values.mT, named)

    def _in_order(self, a: Tensor) -> Tensor:
        if a.shape[-1] != self._description.k:
            raise ValueError(
                f"a has the shape {tuple(a.shape)}, and the packed weight {self.shape}"
            )
        return a.index_select(-1, self._tensors["order"]) if "order" in self._tensors else a

    def _expand(self, a: Any, quantise: str) -> tuple[Tensor, Tensor, dict[str, Any]]:
        """The arguments of `matmul` that stand for `a` and this."""
        if not isinstance(a, Tensor) or a.dtype not in A_TYPES:
            raise TypeError("with a packed weight, a must be a PyTorch tensor of bf16 or f16")
        if quantise not in ("", "on", "off"):
            raise ValueError(f'quantise: {quantise!r} is not "on" or "off"')
        own = self._operands(a.dtype, quantise)
        return self._in_order(a), own.b, own.keywords(a)


def _middle_code(form: Form) -> int:
    return 8 if form.bits == 4 else 0


def _group_size(source: Source, groups: Tensor | None, given: int | None) -> int:
    """The K that shares a scale. The tensors' shapes do not tell, since the last may be short."""
    count = source.scales.shape[-2 if source.scales.n_is_last else -1]
    if source.group_size or count == 1:
        return source.group_size or source.k
    size = given if groups is None else int((groups == 0).sum())
    if not isinstance(size, int) or size < 1:
        raise ValueError(
            f"group_size: the scales are in {count} groups; give the checkpoint's size"
        )
    return size


def _order(groups: Tensor, group_size: int, k: int) -> Tensor | None:
    """The inputs by their groups, if act-order has mixed them."""
    in_turn = torch.arange(k, device=groups.device) // group_size
    if groups.shape == (k,) and torch.equal(groups, in_turn):
        return None
    if groups.shape != (k,) or not torch.equal(groups.sort().values, in_turn):
        raise ValueError(
            "hone takes act-order only for one whole matrix, whose groups are of equal size; "
            "this has several, or is a part of K"
        )
    return groups.argsort(stable=True).int()


def _scales_for(scales: Tensor, source: Source, dtype: torch.dtype | None) -> Tensor:
    """Groups by N, in a type that a kernel for an A of `dtype` reads."""
    if source.group_size:
        return (scales.view(torch.uint8) if source.dtype == "mxfp4" else scales).mT.contiguous()
    if scales.dtype not in (*A_TYPES, torch.float32):
        raise ValueError(
            f"{source.scales.name} is {scales.dtype}, and not a float of 16 or 32 bits"
        )
    if dtype and scales.dtype in A_TYPES and scales.dtype != dtype:
        # As the formats' libraries do. But f16 lacks bf16's range.
        scales = scales.to(dtype if dtype == torch.bfloat16 else torch.float32)
    return scales.mT.clone(memory_format=torch.contiguous_format)


def _pack_fp8(format: str, source: Source, given: Mapping[str, Tensor]) -> PackedWeight:
    values, scales = given[source.values.name].contiguous(), given[source.scales.name]
    if scales.dtype == torch.uint8:
        raise ValueError(f"{source.scales.name} is bytes; hone has no MXFP8 weights for a 16-bit A")
    scaling = operands.of_fp8(values, scales, None, quantises=False).form.scaling
    tensors = {"values": values, "b_scale": scales.float()}
    if source.input_scale is not None:
        tensors["a_scale"] = source.input_scale.float()
    form = Form("e4m3", scaling, quantise="on")
    return PackedWeight(Description(format, source.n, source.k, form, source.values), tensors)


def _values(source: Source, tensor: Tensor, form: Form, order: Tensor | None) -> Tensor:
    """Converting takes several times the weight's memory, so experts go one at a time."""

    def convert(words: Tensor) -> Tensor:
        codes = source.values.read(words, source.batch, source.n, source.k)
        codes = codes if order is None else codes[..., order]
        values = join(codes, 4) if form.bits == 4 else codes.contiguous()
        return interleave(values, bits=form.bits) if form.interleaved else values

    if not source.batch:
        return convert(tensor)
    first = convert(tensor[0])
    result = first.new_empty((len(tensor), *first.shape))
    for index, words in enumerate(tensor):
        result[index] = convert(words) if index else first
    return result


def _pack_codes(
    format: str,
    source: Source,
    given: Mapping[str, Tensor],
    group_size: int | None,
    dtype: torch.dtype | None,
) -> PackedWeight:
    n, k, batch = source.n, source.k, source.batch

    def read(layout: Layout, width: int) -> Tensor:
        return layout.read(given[layout.name], batch, n, width)

    if len(source.scales.shape) != len(batch) + 2:
        raise ValueError(f"{source.scales.name} must have a scale for each row, or for its groups")
    # An empty g_idx, or one of -1, is a way to have none.
    groups = source.groups if source.groups is not None and (source.groups >= 0).any() else None
    size = _group_size(source, groups, group_size)
    count = -(-k // size)
    if source.group_size:
        scaling = "" if source.tensor_scale is None else "tensor"
    else:
        scaling = "row" if count == 1 else f"group:{size}"
    form = Form(source.dtype, scaling)
    if k * form.bits % 8 != 0:
        raise ValueError(f"K is {k}, and weights of 4 bits need an even one")

    if k * form.bits % 128 == 0:
        form = form._replace(interleaved="on")
    order = None if groups is None else _order(groups, size, k)
    tensors = {
        "values": _values(source, given[source.values.name], form, order),
        "b_scale": _scales_for(read(source.scales, count), source, dtype),
    } | ({} if order is None else {"order": order})
    if source.zeros and ((zeros := read(source.zeros, count).mT) != _middle_code(form)).any():
        tensors["b_zero"] = join(zeros, 4) if form.bits == 4 else zeros.contiguous()
    if source.tensor_scale is not None:
        tensors["b_tensor_scale"] = source.tensor_scale.float().reshape(batch)
    is_exact = tensors["b_scale"].dtype in (source.scales.dtype, torch.float32)
    scales = source.scales if is_exact else None
    about = Description(format, n, k, form, source.values, scales, source.zeros, size)
    return PackedWeight(about, tensors)


def pack(
    format: str,
    /,
    *,
    bits: int = 4,
    group_size: int | None = None,
    dtype: torch.dtype | None = None,
    **tensors: Tensor,
) -> PackedWeight:
    """Converts one weight of a quantised checkpoint, whose PyTorch tensors go by their names there.

    `format` is "gptq", "gptq_v2", "awq", "compressed-tensors", "fp8", "modelopt" or "mxfp4". `bits`
    and `group_size` are those of integer weights, from the checkpoint's config. `dtype` is that of
    the activations, if it is not the scales'. FP8 values are not copied.
    """
    if format not in FORMATS:
        raise ValueError(f"hone has no format {format!r}; it has {', '.join(FORMATS)}")
    if dtype is not None and dtype not in A_TYPES:
        raise ValueError(f"dtype: the activations may be bfloat16 or float16, and not {dtype}")
    for name, each in tensors.items():
        if not isinstance(each, Tensor):
            raise TypeError(f"{name} is a {type(each).__name__}, and not a PyTorch tensor")
        if each.is_meta:
            raise ValueError(f"{name} has no values, since it is on the meta device")
    given = {name: each.detach() for name, each in tensors.items()}
    reader = Tensors(format, given)
    source = FORMATS[format](reader, bits)
    if reader.unread:
        raise ValueError(f"hone would ignore {', '.join(sorted(reader.unread))} in such a weight")
    if source.dtype != "e4m3":
        weight = _pack_codes(format, source, given, group_size, dtype)
    elif group_size in (None, -1, operands.BLOCK):
        weight = _pack_fp8(format, source, given)
    else:
        raise ValueError(f"group_size: hone has FP8 in blocks of 128, and not of {group_size!r}")
    about = weight._description
    converted = {each.name for each in (about.values, about.scales, about.zeros) if each}
    kept = {_KEPT + name: each for name, each in given.items() if name not in converted}
    return PackedWeight(about, {**weight._tensors, **kept})
