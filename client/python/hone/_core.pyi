from collections.abc import Callable, Sequence
from typing import Any

from hone._frameworks import Framework
from hone._kernels.tuned import KernelOptions
from hone._types import Device, Match, Problem

_Choice = tuple[Match, str, float, float, bool]
# Its name, whether its weight is K by N, and whether that is constant.
_Layer = tuple[str, bool, bool]

def configure(server: str, bundle: str, tune_on_miss: bool, /) -> None: ...
def matmul(
    framework: Framework,
    a: object,
    b: object,
    out: object,
    epilogue: str,
    numerics: str,
    constant: str,
    operands: dict[str, Any],
    dtype: str,
    scaling: str,
    interleaved: str,
    spread: str,
    objective: str,
    quantise: str,
    /,
) -> Any: ...
def watch(watcher: Callable[[dict[str, Any]], None] | None, /) -> None: ...
def use_torch(torch: object, /) -> None: ...
def faster_passes(
    layer: _Layer,
    input: object,
    weight: object,
    has_bias: bool,
    dtype: str,
    passes: int,
    ask: bool,
    /,
) -> int: ...
def infer(layer: _Layer, input: object, weight: object, bias: object, /) -> Any: ...
def run_pass(
    layer: _Layer, which: int, left: object, right: object, bias: object, dtype: str, /
) -> Any: ...

# A name, a pass, the problem's fields, whether the choice ran, the count, the choice, whether that
# beats its baseline, whether a refresh has replaced it, the choice that a refresh would bring, and
# on a CPU its gain over PyTorch.
def calls_of_layers() -> list[
    tuple[str, int, dict[str, Any], bool, int, _Choice, bool, bool, _Choice, float]
]: ...

class FusedProduct:
    def __init__(self, problem: Problem, names: Sequence[str], has_rival: bool, /) -> None: ...
    # And whether that is pinned.
    def choice(self) -> tuple[_Choice, bool]: ...
    def run(self, tensors: list[Any], /) -> bool: ...

def range_around(m: int, /) -> tuple[int, int]: ...

# The type of D, the product's columns for each of its own, and the names of all outputs.
def results_of(problem: Problem, /) -> tuple[str, int, list[str]]: ...

# Each one's name and type, and its batches, rows and columns.
def operands_of(problem: Problem, /) -> list[tuple[str, str, tuple[int, int, int]]]: ...

# The canonical text, which is never a preset's name.
def epilogue_of(problem: Problem, /) -> str: ...
def has_bundle() -> bool: ...
def describe(
    framework: Framework, a: object, b: object, out: object, named: dict[str, Any], dtype: str, /
) -> dict[str, Any]: ...
def lookup(problem: Problem, /) -> _Choice: ...
def tune(
    counts: dict[Problem, float],
    device: Device,
    budget_s: float,
    families: Sequence[str],
    max_trials: int,
    force: bool,
    evenly: bool,
    honed: str,
    environment: Sequence[str],
    progress: Callable[[int, int], None] | None,
    /,
) -> list[_Choice]: ...
def tune_kernel(
    kernel: KernelOptions,
    reference: str,
    atol: float | None,
    rtol: float | None,
    budget_s: float,
    max_trials: int,
    force: bool,
    seed: int,
    honed: str,
    environment: Sequence[str],
    progress: Callable[[int, int], None] | None,
    /,
) -> None: ...

class LoadedKernel:
    def __init__(self, kernel: KernelOptions, /) -> None: ...
    def name(self) -> str: ...
    def choice(self) -> _Choice: ...
    def arguments(self) -> list[tuple[str, str, bool, bool]]: ...
    def launch(self, framework: Framework, arguments: list[object], /) -> None: ...

def start_own_daemon(honed: str, environment: Sequence[str], /) -> None: ...
def keep_to_known_choices() -> None: ...
def refresh() -> None: ...
def counts() -> tuple[int, int, int, int, int]: ...
