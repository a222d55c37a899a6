"""Writes the arguments of `tune_kernel` as the parts of a T1 description."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_TYPES = {"float16": "half", "float32": "float", "float64": "double"}
AXES = "XYZ"


def _type_of(value: Any, name: str) -> str:
    if not hasattr(value, "dtype"):
        raise TypeError(f"{name} has no type; give an array, or a scalar such as numpy.int32(n)")
    dtype = str(value.dtype).removeprefix("torch.")
    return _TYPES.get(dtype, dtype)


def _is_array(value: Any) -> bool:
    return len(value.shape) > 0


def _contents(value: Any, file: Path) -> Json:
    """NumPy's, CuPy's or PyTorch's, in the order of its rows."""
    if hasattr(value, "detach"):
        import torch

        value = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    if not value.ravel().view("u1").any():  # As outputs often are, and they are large.
        return {"FillType": "Constant", "FillValue": 0}
    value.tofile(str(file))
    return {"FillType": "BinaryRaw", "DataSource": file.name}


def argument(value: Any, name: str, file: Path, access: str) -> Json:
    fields = {"Name": name, "Type": _type_of(value, name), "MemoryType": "Scalar"}
    if _is_array(value):
        # The kernel would otherwise be tuned on other contents than it is later given.
        if getattr(getattr(value, "flags", None), "fnc", False):
            raise ValueError(f"{name} lies by columns; pass its transpose")
        fields |= {"MemoryType": "Vector", "Size": str(math.prod(value.shape))}
        fields["AccessType"] = access
        if access == "WriteOnly":
            return fields
    return fields | _contents(value, file)


def answer(value: Any, target: Any, name: str, file: Path) -> Json:
    if _type_of(value, f"the answer for {name}") != _type_of(target, name):
        raise ValueError(f"the answer for {name} is {value.dtype}, and must be {target.dtype}")
    if (size := math.prod(value.shape)) != math.prod(target.shape):
        raise ValueError(f"the answer for {name} has {size} elements, and not as many as it")
    return {"TargetName": name} | _contents(value, file)


def space(tune_params: Mapping[str, Sequence[Any]], restrictions: Any) -> Json:
    if isinstance(restrictions, str) or callable(restrictions):
        restrictions = [restrictions]
    if not all(isinstance(each, str) for each in restrictions):
        raise TypeError("restrictions must be texts, such as 'tile_x * tile_y <= 64'")

    def plain(value: Any) -> Any:
        return value.item() if hasattr(value, "item") else value

    return {
        "TuningParameters": [
            {"Name": name, "Values": repr([plain(each) for each in values])}
            for name, values in tune_params.items()
        ],
        "Conditions": [{"Expression": each} for each in restrictions],
    }


def config(values: Mapping[str, Any]) -> str:
    plain = {name: int(v) if isinstance(v, bool) else v for name, v in values.items()}
    return ",".join(f"{name}={value}" for name, value in plain.items())


def launch(
    problem_size: Any,
    tune_params: Mapping[str, Sequence[Any]],
    block_size_names: Sequence[str],
    grid_divisors: Sequence[Sequence[str] | None],
) -> Json:
    """By Kernel Tuner's rules, in which a block has 256 threads along x unless it is tuned."""
    if callable(problem_size):
        raise TypeError("problem_size must hold numbers or texts, such as (n, 'rows // tile')")
    sizes = problem_size if isinstance(problem_size, tuple | list) else [problem_size]
    names = [*block_size_names, *(f"block_size_{a}" for a in "xyz"[len(block_size_names) :])]
    fields: Json = {"ProblemSize": [str(size) for size in sizes], "LocalSize": {}}
    for axis, name, divisors in zip(AXES, names, grid_divisors, strict=True):
        is_tuned = name in tune_params
        fields["LocalSize"][axis] = name if is_tuned else "256" if axis == "X" else "1"
        if divisors is None:
            divisors = [name] if is_tuned else []
        fields[f"GridDiv{axis}"] = [str(each) for each in divisors] or ["1"]
    return fields
