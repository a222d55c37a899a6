"""Whose kernels the patched layers have run, and why not hone's."""

import sys
from collections import Counter
from typing import Any, TextIO

from hone import _core
from hone._client import declined_calls
from hone._types import Choice
from hone.torch._calls import FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT

_PASS_NAMES = {
    FORWARD: "forward",
    INPUT_GRADIENT: "input gradient",
    WEIGHT_GRADIENT: "weight gradient",
}
_HEADINGS = ("layer", "pass", "M", "problem", "calls", "kernel", "gain", "note")
_RIGHT_ALIGNED = ("M", "calls", "gain")


def _is_tuned(choice: Choice) -> bool:
    return choice.match in ("exact", "range")


def _why_not(choice: Choice, beats_baseline: bool) -> str:
    if not _is_tuned(choice):
        return "not tuned"
    if beats_baseline:
        return "the operands are not aligned as the kernel needs"
    if choice.speedup == 0:
        return "there is no baseline to beat; pin the choice to run it"
    return (
        "no kernel was faster" if choice.speedup <= 1 else "its kernel cannot run in this process"
    )


def _would_gain(choice: Choice, latest: Choice) -> bool:
    return (
        _is_tuned(latest)
        and latest.speedup > 1
        and (
            not _is_tuned(choice)
            or (latest.config != choice.config and latest.speedup > choice.speedup)
        )
    )


def _tokens(which: int, problem: dict[str, Any]) -> int:
    return int(problem["k" if which == WEIGHT_GRADIENT else "m"])


def report(file: TextIO | None = None) -> None:
    """Prints a row for each kind of patched layer and each M that it has run since `configure`."""
    counts: Counter[tuple[str, int, int, str, str, str, str]] = Counter()
    for calls in _core.calls_of_layers():
        name, which, problem, ran, count, fields, beats_baseline, is_replaced, latest_fields = calls
        choice, latest = Choice(*fields), Choice(*latest_fields)
        shape = "{m}x{n}x{k} {a_dtype}".format(**problem)
        kernel = choice.config.partition(":")[0] if ran else "PyTorch"
        gain = f"{choice.speedup:.2f}x" if ran and choice.speedup else ""
        note = "" if ran else _why_not(choice, beats_baseline)
        if is_replaced:
            note = "; ".join(filter(None, (note, "before a refresh")))
        elif _would_gain(choice, latest):
            note = f"hone.refresh() would give {latest.speedup:.2f}x"
        counts[name, which, _tokens(which, problem), shape, kernel, gain, note] += count

    rows = [
        (name, _PASS_NAMES[which], f"{m:,}", shape, f"{count:,}", *outcome)
        for (name, which, m, shape, *outcome), count in sorted(counts.items())
    ] + [
        (name, "forward", "", "", f"{count:,}", "PyTorch", "", reason)
        for (name, reason), count in sorted(declined_calls.items())
    ]
    file = file or sys.stdout
    if not rows:
        print("No patched layer has run. See hone.torch.tune and hone.torch.patch.", file=file)
        return
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    for row in (_HEADINGS, *rows):
        cells = zip(row, widths, _HEADINGS, strict=True)
        line = "  ".join(
            cell.rjust(width) if heading in _RIGHT_ALIGNED else cell.ljust(width)
            for cell, width, heading in cells
        )
        print(line.rstrip(), file=file)
