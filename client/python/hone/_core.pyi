from collections.abc import Sequence
from typing import Any

from hone._frameworks import Framework
from hone._types import Device, Match, Problem

_Choice = tuple[Match, str, float, float, bool]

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
    only_if_faster: bool,
    dtype: str = "",
    scaling: str = "",
    interleaved: str = "",
    spread: str = "",
    objective: str = "",
    /,
) -> Any: ...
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
    /,
) -> list[_Choice]: ...
def refresh() -> None: ...
def counts() -> tuple[int, int, int, int, int]: ...
