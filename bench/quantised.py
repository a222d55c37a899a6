#!/usr/bin/env python3
"""Times hone's own kernels on FP8 and 4-bit weights, beside the fastest rival on each row."""

import argparse
import dataclasses
import itertools
import multiprocessing
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

import hone
import rivals
import torch_timer
from driver import (
    PROGRAMS,
    SUITES,
    Hone,
    columns_of,
    private_daemon,
    problem_of,
    read_suite,
    write_csv,
)
from hone._packing.operands import Form, Operands
from hopper_runs import recorded
from rivals import GROUP, Contender, Product

RIVALS: dict[str, dict[str, Callable[[Product], Contender]]] = {
    "block": {"DeepGEMM": rivals.deep_gemm, "cuBLASLt": rivals.cublaslt},
    "row": {"CUTLASS": rivals.cutlass, "cuBLASLt": rivals.cublaslt},
    "int4": {"Humming": rivals.humming, "Machete": rivals.machete, "Marlin": rivals.marlin},
    "mxfp4": {"Humming": rivals.humming, "Marlin": rivals.marlin_mxfp4},
}
LLAMA_8B = ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336))
# Of Qwen3 32B, and of one of four ranks of Llama 3 70B.
OTHER_MODELS = ((10240, 5120), (5120, 25600), (14336, 8192))
MAX_ERROR = 0.01


class Row(NamedTuple):
    kind: str
    m: int
    n: int
    k: int


def _rows(kind: str, ms: tuple[int, ...], layers: Any = LLAMA_8B) -> list[Row]:
    return [Row(kind, m, n, k) for (n, k), m in itertools.product(layers, ms)]


def figures() -> dict[str, list[Row]]:
    suite = [each for each in read_suite(SUITES / "fp8.csv") if each["scaling"] == "block"]
    blocks = [Row("block", *(int(each[size]) for size in "mnk")) for each in suite]
    return {
        "block-small": [each for each in blocks if each.m <= 128],
        "block-large": [each for each in blocks if each.m > 128],
        "row": _rows("row", (1, 64, 512, 4096)),
        "int4-small": _rows("int4", (1, 16, 64)),
        "int4-large": _rows("int4", (256, 2048)),
        "mxfp4": _rows("mxfp4", (1, 16, 64, 256, 2048)),
        "others": _rows("int4", (8, 1024), OTHER_MODELS) + _rows("block", (32, 2048), OTHER_MODELS),
    }


def product_of(row: Row, overlaps: bool) -> Product:
    kind, m, n, k = row
    a = torch.randn(m, k, dtype=torch.bfloat16)
    if kind in ("block", "row"):
        a, weight = (each.to(torch.float8_e4m3fn) for each in (a, torch.randn(n, k)))
        lines, groups = (-(-n // GROUP), k // GROUP) if kind == "block" else (n, 1)
        a_scale = torch.rand(groups, m).T if kind == "block" else torch.rand(m, 1)
        return Product(a, weight, 0.5 + torch.rand(lines, groups), 0.5 + a_scale, overlaps)
    weight = torch.randint(256, (n, k // 2), dtype=torch.uint8)
    if kind == "int4":
        scales = (0.01 + 0.01 * torch.rand(n, k // GROUP)).bfloat16()
    else:
        scales = torch.randint(119, 123, (n, k // 32), dtype=torch.uint8)
    return Product(a, weight, scales, None, overlaps)


def operands_of(kind: str, product: Product) -> Operands:
    weight, scales = product.weight, product.weight_scale
    if kind == "block":
        return Operands(Form("e4m3", "block"), weight.T, {"b_scale": scales.T})
    if kind == "row":
        return Operands(Form("e4m3", "row"), weight.T, {"b_scale": scales[:, 0]})
    tensors = {"weight_packed": weight, "weight_scale": scales}
    if kind == "int4":
        tensors["weight_packed"] = weight.view(torch.int32)
        tensors["weight_shape"] = torch.tensor([len(weight), product.a.shape[1]])
    return hone.pack("compressed-tensors", group_size=GROUP, **tensors)._operands(torch.bfloat16)


def ours(kind: str, product: Product) -> tuple[Contender, hone.Problem, Tensor]:
    """Also its problem, and the result in f32."""
    weight, a = operands_of(kind, product), product.a
    named, wide = dict(weight.named), a.float()
    words = {
        "constant": "b" if product.overlaps else "",
        "numerics": "fast" if kind == "row" else "",
    }
    if product.a_scale is None:
        words |= {x: y for x, y in weight.keywords(a).items() if x not in named}
    else:
        words["scaling"], named["a_scale"] = kind, product.a_scale
        wide *= product.a_scale.repeat_interleave(a.shape[1] // product.a_scale.shape[1], 1)

    def multiply(a: Tensor, b: Tensor, *others: Tensor) -> Tensor:
        return hone.matmul(a, b, **words, **dict(zip(named, others, strict=True)))

    problem = hone.Problem.of(a, weight.b, **words, **named)
    contender = Contender(multiply, [a, weight.b, *named.values()])
    return contender, problem, wide @ weight.dequantised(torch.float32)


def ready_rivals(row: Row, product: Product) -> dict[str, Contender]:
    """Each has compiled its kernel. One that refuses the row is left out, and that is printed."""
    found = {}
    for name, prepare in RIVALS[row.kind].items():
        try:
            contender = prepare(product)
            contender.function(*contender.inputs)
            found[name] = contender
        except (RuntimeError, ValueError, AssertionError) as error:
            print(f"{name} does not run {row}: {error}", flush=True)
    return found


def compile_rivals(row: Row, overlaps: bool) -> None:
    """DeepGEMM and Humming take seconds on one core for each kernel, and keep it on the disk."""
    with torch.device("cuda"):
        product = product_of(row, overlaps)
    ready_rivals(row, product)


def measure(row: Row, contenders: dict[str, Contender], precise: Tensor) -> dict[str, float]:
    for name, (function, inputs) in contenders.items():
        error = float((function(*inputs).float() - precise).norm() / precise.norm())
        if not error < MAX_ERROR:
            raise SystemExit(f"{name} has an error of {error:.3f} on {row}")
    copies = {
        name: (function, torch_timer.copies_of(inputs, 2 * row.m * row.n))
        for name, (function, inputs) in contenders.items()
    }
    return torch_timer.race_on_copies(copies)


def trials_of(daemon: Hone, problem: hone.Problem) -> list[dict[str, str]]:
    fields = {x: str(y) for x, y in dataclasses.asdict(problem).items() if y and x != "device"}
    fields["dtype"] = ",".join(fields.pop(x) for x in ("a_dtype", "b_dtype") if x in fields)
    return recorded(fields, daemon("trials", *problem_of(fields)))


def run_figure(
    rows: list[Row], daemon: Hone, recording: list[dict[str, str]], arguments: argparse.Namespace
) -> list[dict[str, str]]:
    with torch.device("cuda"):
        products = [product_of(row, arguments.overlap) for row in rows]
        own = [ours(row.kind, product) for row, product in zip(rows, products, strict=True)]
    theirs = list(map(ready_rivals, rows, products))
    torch.cuda.synchronize()
    problems = [problem for _, problem, _ in own]
    choices = hone.tune(problems, families=["sm90", "sm80"], budget_s=arguments.budget * len(rows))
    if arguments.record:
        recording += (trial for problem in problems for trial in trials_of(daemon, problem))
        write_csv(arguments.record, recording, last="time_us")
    results = []
    for row, (contender, problem, precise), others in zip(rows, own, theirs, strict=True):
        times = measure(row, {"hone": contender, **others}, precise)
        peer = min(others, key=times.__getitem__)
        ratio = times[peer] / times["hone"]
        shape = f"{row.m}x{row.n}x{row.k}"
        words = {"format": row.kind, "shape": shape, "peer": peer}
        results.append(words | columns_of(times, ratio) | {"config": choices[problem].config})
        print(f"{row.kind:6}{shape:18}{times['hone']:8.1f} us  {peer:9}{ratio:6.3f}", flush=True)
    return results


def main() -> None:
    all_rows = figures()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=f"of {', '.join(all_rows)}")
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--db", type=Path, help="a store to keep; by default an empty one")
    parser.add_argument("--budget", type=float, default=0, help="mean seconds of tuning for a row")
    parser.add_argument("--overlap", action="store_true", help="for all that can overlap launches")
    parser.add_argument("--shapes", type=Path, help="a CSV file for each shape's figures")
    parser.add_argument("--record", type=Path, help="a CSV file for every trial's time")
    arguments = parser.parse_args()
    if unknown := set(arguments.figures) - set(all_rows):
        parser.error(f"unknown figure {unknown.pop()}; use {', '.join(all_rows)}")

    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    print(torch.cuda.get_device_name())
    names = arguments.figures or list(all_rows)
    rows = [row for name in names for row in all_rows[name]]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_rivals, rows, itertools.repeat(arguments.overlap)))
    results: list[dict[str, str]] = []
    recording: list[dict[str, str]] = []
    with private_daemon(arguments.programs, arguments.db) as daemon:
        hone.configure(server=daemon.address, tune_on_miss=False)
        for name in names:
            measured = run_figure(all_rows[name], daemon, recording, arguments)
            results += ({"figure": name} | each for each in measured)
            if arguments.shapes:
                write_csv(arguments.shapes, results, last="config")
    for name in names:
        ratios = [float(each["ratio"]) for each in results if each["figure"] == name]
        print(f"{name:14}{statistics.geometric_mean(ratios):7.3f}, at worst {min(ratios):.3f}")


if __name__ == "__main__":
    main()
