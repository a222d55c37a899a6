"""Whose kernels the patched layers and compiled graphs have run, and why not hone's."""

import sys
from collections import Counter
from dataclasses import astuple
from typing import Any, TextIO

from hone import _core
from hone._client import declined_calls
from hone._types import Choice, Problem, is_tuned
from hone.torch import _quantised
from hone.torch._calls import FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT
from hone.torch._fused import op
from hone.torch._fused.site import Site

_PASS_NAMES = {
    FORWARD: "forward",
    INPUT_GRADIENT: "input gradient",
    WEIGHT_GRADIENT: "weight gradient",
}
_HEADINGS = ("layer", "pass", "M", "problem", "calls", "kernel", "gain", "note")
_FUSION_HEADINGS = ("layer", "pass", "fused", "left to Inductor")
_RIGHT_ALIGNED = ("M", "calls", "gain")
_MISALIGNED = "the operands are not aligned as the kernel needs"

Row = tuple[str, ...]


def _why_not(choice: Choice, beats_baseline: bool, cpu_gain: float) -> str:
    if not is_tuned(choice):
        return "not tuned"
    if 0 < cpu_gain <= 1:
        return f"hone's kernel had {cpu_gain:.2f} of its speed"
    if beats_baseline:
        return _MISALIGNED
    if choice.speedup == 0:
        return "there is no baseline to beat; pin the choice to run it"
    return (
        "no kernel was faster" if choice.speedup <= 1 else "its kernel cannot run in this process"
    )


def _would_gain(choice: Choice, latest: Choice) -> bool:
    return (
        is_tuned(latest)
        and latest.speedup > 1
        and (
            not is_tuned(choice)
            or (latest.config != choice.config and latest.speedup > choice.speedup)
        )
    )


def _tokens(which: int, problem: dict[str, Any]) -> int:
    return int(problem["k" if which == WEIGHT_GRADIENT else "m"])


def _rows_of_layers() -> list[Row]:
    counts: Counter[tuple[str, int, int, str, str, str, str]] = Counter()
    for calls in _core.calls_of_layers():
        name, which, problem, ran, count, fields, beats_baseline, is_replaced = calls[:8]
        latest_fields, cpu_gain = calls[8:]
        choice, latest = Choice(*fields), Choice(*latest_fields)
        shape = "{m}x{n}x{k} {a_dtype}".format(**problem)
        kernel = choice.config.partition(":")[0] if ran else "PyTorch"
        speedup = cpu_gain or choice.speedup
        gain = f"{speedup:.2f}x" if ran and speedup else ""
        note = "" if ran else _why_not(choice, beats_baseline, cpu_gain)
        if is_replaced:
            note = "; ".join(filter(None, (note, "before a refresh")))
        elif _would_gain(choice, latest):
            over = " over OpenBLAS" if problem["device"] == "cpu" else ""
            note = f"hone.refresh() would give {latest.speedup:.2f}x{over}"
        counts[name, which, _tokens(which, problem), shape, kernel, gain, note] += count

    return [
        (name, _PASS_NAMES[which], f"{m:,}", shape, f"{count:,}", *outcome)
        for (name, which, m, shape, *outcome), count in sorted(counts.items())
    ] + [
        (name, "forward", "", "", f"{count:,}" if count else "", "PyTorch", "", reason)
        for (name, reason), count in sorted(declined_calls.items())
    ]


def _rows_of_quantised_layers() -> list[Row]:
    rows: list[Row] = []
    for (name, p, ran), count in sorted(
        _quantised.calls.items(), key=lambda x: (x[0][0], x[0][1].m)
    ):
        choice = _quantised.choice_of(p)
        kernel = (choice.config.partition(":")[0] or "hone") if ran else "PyTorch"
        note = "not tuned" if not is_tuned(choice) else "" if ran else "before it was tuned"
        rows.append((name, "forward", f"{p.m:,}", shape_of(p), f"{count:,}", kernel, "", note))
    return rows


def shape_of(p: Problem) -> str:
    batch = f"{p.batch} of " if p.batch else ""
    b_dtype = f",{p.b_dtype}" if p.b_dtype not in ("", p.a_dtype) else ""
    experts = f", {p.topk} of {p.groups} experts" if p.topk else ""
    return f"{batch}{p.m}x{p.n}x{p.k} {p.a_dtype}{b_dtype}{experts}"


def _why_inductors(site: Site) -> str:
    if site.refusal or not site.is_covered():
        return site.refusal or "not tuned"
    if site.speedup:
        return f"hone's kernel had {site.speedup:.2f} of its speed"
    return "hone has no kernel for these sizes"


def _rows_of_graphs() -> tuple[list[Row], list[Row]]:
    """Those of the calls, and those of what was fused."""
    counts: Counter[tuple[str, str, int, str, str, str, str]] = Counter()
    fusions = {astuple(origin): None for origin in op.left_alone}
    for site in list(op.sites.values()):
        p, origin = site.problem, site.spec.origin
        place = origin.layer, origin.direction, p.m, shape_of(p)
        if site.config:
            gain = f"{'>' * site.beats_products}{site.speedup:.2f}x" if site.speedup else ""
            counts[(*place, site.config.partition(":")[0], gain, "")] += (
                site.calls - site.declined_calls
            )
            counts[(*place, "Inductor", "", _MISALIGNED)] += site.declined_calls
        else:
            counts[(*place, "Inductor", "", _why_inductors(site))] += site.calls
        fusions[astuple(origin)] = None
    calls = [
        (name, direction, f"{m:,}", shape, f"{count:,}", *outcome)
        for (name, direction, m, shape, *outcome), count in sorted((+counts).items())
    ]
    return calls, sorted(row for row in fusions if any(row[2:]))


def _print_table(headings: Row, rows: list[Row], file: TextIO) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, *rows):
        cells = zip(row, widths, headings, strict=True)
        line = "  ".join(
            cell.rjust(width) if heading in _RIGHT_ALIGNED else cell.ljust(width)
            for cell, width, heading in cells
        )
        print(line.rstrip(), file=file)


def report(file: TextIO | None = None) -> None:
    """Prints a row for each kind of layer and each M that has run since `configure`.

    For graphs that the backend "hone" has compiled, a second table says what was fused.
    """
    file = file or sys.stdout
    calls, fusions = _rows_of_graphs()
    calls = _rows_of_layers() + _rows_of_quantised_layers() + calls
    if calls:
        _print_table(_HEADINGS, calls, file)
    if fusions:
        print(file=file, end="\n" if calls else "")
        _print_table(_FUSION_HEADINGS, fusions, file)
    if not (calls or fusions):
        print("No patched layer has run, and no graph of the backend 'hone'.", file=file)
