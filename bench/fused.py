#!/usr/bin/env python3
"""Times fused epilogues in hone, eager PyTorch and Inductor, and checks hone's outputs."""

import argparse
import statistics
from pathlib import Path

import torch

import torch_timer
from driver import (
    PROGRAMS,
    SUITES,
    Hone,
    Json,
    Row,
    columns_of,
    private_daemon,
    problem_of,
    read_suite,
    shape_of,
    write_csv,
)
from torch_epilogues import EPILOGUES, Outputs

INDUCTOR_OPTIONS = {"max_autotune": True, "triton.enable_persistent_tma_matmul": True}


def make_inputs(row: Row) -> dict[str, torch.Tensor]:
    """Each as it lies in memory."""
    b_indices = "nk" if row["layout"][1] == "c" else "kn"
    indices = {"A": "mk", "B": b_indices, **EPILOGUES[row["name"]].inputs}
    return {
        name: torch.randn(
            [int(row[index]) for index in letters],
            dtype=torch.bfloat16 if letters else torch.float32,
            device="cuda",
        )
        for name, letters in indices.items()
    }


def run_in_hone(hone: Hone, row: Row, inputs: dict[str, torch.Tensor], like: Outputs) -> Outputs:
    for name, tensor in inputs.items():
        tensor.flatten().view(torch.uint8).cpu().numpy().tofile(hone.folder / f"{name}.bin")
    hone("run", *problem_of(row), "--inputs", hone.folder, "--outputs", hone.folder / "out")
    outputs = {}
    for name, tensor in like.items():
        data = bytearray((hone.folder / "out" / f"{name}.bin").read_bytes())
        outputs[name] = torch.frombuffer(data, dtype=tensor.dtype).cuda().view(tensor.shape)
    return outputs


def check(ours: Outputs, precise: Outputs) -> None:
    """Every element is within a step of its type, and 1% of a typical one for what cancels."""
    for name, tensor in ours.items():
        expected = precise[name].float()
        torch.testing.assert_close(
            tensor.float(),
            expected,
            rtol=torch.finfo(tensor.dtype).eps,
            atol=0.01 * float(expected.square().mean().sqrt()),
        )


def measure(hone: Hone, row: Row, budget: str) -> Json:
    inputs = make_inputs(row)
    operands = list(inputs.values())
    if row["layout"][1] == "c":
        operands[1] = operands[1].T
    eager = EPILOGUES[row["name"]].function
    outputs = eager(*operands)

    [choice] = hone("tune", *problem_of(row), "--budget", budget)
    check(run_in_hone(hone, row, inputs, outputs), eager(*(each.float() for each in operands)))

    torch.compiler.reset()
    inductor = torch.compile(eager, dynamic=False, fullgraph=True, options=INDUCTOR_OPTIONS)
    inductor(*operands)
    times = torch_timer.race(
        {"eager": eager, "inductor": inductor, "torch_bare": lambda a, b, *_: a @ b},
        operands,
        sum(tensor.nbytes for tensor in outputs.values()),
    )
    # Timed again, since the time that won a search flatters the winner.
    [ours] = hone("bench", *problem_of(row))
    times |= {
        "hone": ours["time_us"],
        "cublaslt": ours["baseline"]["time_us"],
        "hone_bare": ours["baseline"]["bare_time_us"],
    }
    return {
        "name": row["name"],
        "shape": shape_of(row),
        "config": choice["config"]["text"],
        "times_us": times,
        "speedup": min(times["eager"], times["inductor"]) / times["hone"],
    }


def row_of(result: Json) -> Row:
    words = {column: result[column] for column in ("name", "shape", "config")}
    return words | columns_of(result["times_us"], result["speedup"])


def print_table(results: list[Json]) -> None:
    columns = ["eager", "inductor", "cublaslt", "hone", "torch_bare", "hone_bare"]
    print(f"{'us':38}", *(f"{column:>10}" for column in columns), " speed-up  family")
    for result in results:
        print(
            f"{result['name']:20}{result['shape']:18}",
            *(f"{result['times_us'][column]:10.1f}" for column in columns),
            f"{result['speedup']:9.3f} ",
            result["config"].partition(":")[0],
        )
    mean = statistics.geometric_mean(result["speedup"] for result in results)
    print(f"Geometric mean over the better of eager and Inductor: {mean:.3f}")
    mean = statistics.geometric_mean(
        min(times[peer] for peer in ("eager", "inductor", "cublaslt")) / times["hone"]
        for times in (result["times_us"] for result in results)
    )
    print(f"Geometric mean over the fastest of those and cuBLASLt: {mean:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--suite", type=Path, default=SUITES / "fused.csv")
    parser.add_argument("--budget", default="5s", help="hone's tuning time for each row")
    parser.add_argument("--shapes", type=Path, help="a CSV file for each shape's figures")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    print(torch.cuda.get_device_name())
    results = []
    with private_daemon(arguments.programs) as hone:
        for row in read_suite(arguments.suite):
            results.append(measure(hone, row, arguments.budget))
            if arguments.shapes:
                write_csv(arguments.shapes, list(map(row_of, results)), last="config")
    print_table(results)


if __name__ == "__main__":
    main()
