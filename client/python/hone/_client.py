import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from hone import _core, _programs
from hone._frameworks import check_autograd, framework_of, is_being_compiled
from hone._progress import ProgressBar
from hone._types import Choice, Counts, Error, Problem
from hone._weights import shape_of_found_scales

if TYPE_CHECKING:
    from hone._packing.weight import PackedWeight

Array = TypeVar("Array")

# Each is called when `matmul` has no kernel to run, and returns whether it has now tuned one.
rescuers: list[Callable[[], bool]] = []
# Each is told when choices may have changed, and whether their source has.
listeners: list[Callable[[bool], None]] = []
# The calls of patched layers that had no problem to look up, by the layer's name and the reason.
declined_calls: Counter[tuple[str, str]] = Counter()


def configure(
    *, server: str = "", bundle: str | os.PathLike[str] = "", tune_on_miss: bool = True
) -> None:
    """Sets where choices come from, and forgets those so far.

    By default that is $HONE_BUNDLE if set, else the daemon that the `hone` command would use.
    With `tune_on_miss`, the daemon tunes in the background what it has no choice for.
    """
    _core.configure(server, os.fspath(bundle), tune_on_miss)
    declined_calls.clear()
    for listener in listeners:
        listener(True)


def matmul(
    a: Array,
    b: "Array | PackedWeight",
    *,
    epilogue: str = "",
    out: Array | None = None,
    numerics: str = "",
    constant: str = "",
    scaling: str = "",
    dtype: str = "",
    interleaved: str = "",
    spread: str = "",
    objective: str = "",
    quantise: str = "",
    **operands: Any,
) -> Array:
    """Returns `epilogue(a @ b)`, enqueued on the current stream.

    It records no gradient, and so refuses a tensor that needs one while gradients are on.

    `a` is (..., M, K), and `b` is (K, N) or has the same batches. `operands` are the epilogue's
    tensors by name, its other outputs too, and the numbers `alpha` and `beta`. With no choice it
    uses cuBLASLt, or for a `b` of 8 or 4 bits or with groups it has the daemon build one kernel.
    Where neither can be had, it raises Error("FAILED_PRECONDITION").

    `scaling` takes the operands `a_scale`, `b_scale` and perhaps `b_zero`. With `offsets`, `b` is
    (groups, K, N), and `a_rows` and `d_rows` gather and scatter; `spread` picks among the choices.
    `dtype` names what no array's type does: "tf32", or "bf16,s4" for a `b` of (K/2, N) bytes, or
    "mxfp8", "mxfp4" or "nvfp4", whose `a_scale` and `b_scale` have been through `tile_scales`.
    `interleaved="on"` takes a `b` that has been through `interleave`. `quantise="on"` rounds a
    16-bit `a` to `b`'s FP8 first. A `b` from `pack` brings all of these words and scales itself.
    `objective="energy"` takes the choice that was tuned with it.
    """
    if hasattr(b, "_expand"):
        if scaling or dtype or interleaved:
            raise ValueError(
                "a packed weight knows its scaling, dtype and order; give none of them"
            )
        rows, values, own = b._expand(a, quantise)
        words = {
            "numerics": numerics,
            "constant": constant,
            "spread": spread,
            "objective": objective,
        }
        return cast(
            Array, matmul(rows, values, epilogue=epilogue, out=out, **words, **own, **operands)
        )
    if is_being_compiled():
        from hone.torch._matmul import trace

        texts = {"epilogue": epilogue, "numerics": numerics, "constant": constant, "dtype": dtype}
        texts |= {"scaling": scaling, "interleaved": interleaved, "spread": spread}
        return cast(
            Array,
            trace(a, b, out, texts | {"objective": objective, "quantise": quantise}, operands),
        )
    check_autograd({"a": a, "b": b, "out": out, **operands})
    framework = framework_of(type(a))
    if quantise and (shape := shape_of_found_scales(a, b, scaling, quantise, operands)):
        scales = framework.empty(a, shape, "f32")
        operands["a_scale"] = scales.swapaxes(-1, -2) if scaling == "block" else scales
    others = (dtype, scaling, interleaved, spread, objective, quantise)
    call = (framework, a, b, out, epilogue, numerics, constant, operands, *others)
    try:
        return cast(Array, _core.matmul(*call))
    except Error as error:
        if error.code != "FAILED_PRECONDITION" or not any(rescue() for rescue in rescuers):
            raise
    return cast(Array, _core.matmul(*call))


def lookup(problem: Problem) -> Choice:
    """The choice that this process has for a problem. Only the first call asks for it."""
    if problem.min_m:
        raise ValueError("min_m: a look-up takes one M")
    return Choice(*_core.lookup(problem))


def tune(
    problems: Problem | Iterable[Problem] | Mapping[Problem, float],
    *,
    budget_s: float = 0,
    families: Sequence[str] = (),
    max_trials: int = 0,
    force: bool = False,
    progress: bool = False,
) -> dict[Problem, Choice]:
    """Has the daemon tune the problems, and adopts their choices.

    If no daemon runs and none is named, it starts the user's own.

    A mapping gives each problem's count of calls. `budget_s` is shared by count times duration,
    for each device; zero gives each problem up to 5 s, and a layer of experts 15 s. A range gets
    the choice of its greatest M.
    """
    bar, choices = ProgressBar(), None
    try:
        search = Search(
            budget_s, [families] if isinstance(families, str) else families, max_trials, force
        )
        choices = tune_with(problems, search, bar.show if progress else None)
    finally:
        bar.close(finished=choices is not None)
    return choices


class Search(NamedTuple):
    budget_s: float = 0
    families: Sequence[str] = ()
    max_trials: int = 0
    force: bool = False
    evenly: bool = False  # All problems get the same share of the budget.


def tune_with(
    problems: Problem | Iterable[Problem] | Mapping[Problem, float],
    search: Search,
    show: Callable[[int, int], None] | None,
) -> dict[Problem, Choice]:
    """`show` is told often how many of a device's jobs are done, and of how many. It may raise."""
    calls = Counter([problems] if isinstance(problems, Problem) else problems)
    if not all(isinstance(problem, Problem) for problem in calls):
        raise TypeError("tune takes hone.Problem objects; see hone.Problem.of(a, b)")
    choices: dict[Problem, Choice] = {}
    for device in dict.fromkeys(problem.device for problem in calls):
        own = {each: cast(float, calls[each]) for each in calls if each.device == device}
        found = _core.tune(own, device, *search, *honed_command(), show)
        choices |= {problem: Choice(*fields) for problem, fields in zip(own, found, strict=True)}
    if choices:
        refresh()
    return choices


def honed_command() -> tuple[str, list[str]]:
    """The program, and its environment."""
    variables = _programs.environment().items()
    return str(_programs.FOLDER / "honed"), [f"{name}={value}" for name, value in variables]


def start_own_daemon() -> None:
    """Unless one runs, another source is named, or misses are not to be tuned."""
    _core.start_own_daemon(*honed_command())


def refresh() -> None:
    """Asks again about every problem so far. Until then, a problem keeps its kernel."""
    _core.refresh()
    for listener in listeners:
        listener(False)


def counts() -> Counts:
    return Counts(*_core.counts())
