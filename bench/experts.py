#!/usr/bin/env python3
"""Times whole layers of experts, beside the fastest of vLLM's kernels on each row."""

import argparse
import functools
import multiprocessing
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from torch import Tensor

import hone
import torch_timer
from driver import PROGRAMS, Json, Row, columns_of, private_daemon, write_csv
from expert_layers import SHAPES, Layer, for_hone, layer_of, routed_tokens, used_bytes
from hone.torch._moe import op
from hone.torch._moe.one_by_one import one_by_one

FORMATS = ("bf16", "fp8", "int4", "mxfp4")
TOKENS = (1, 16, 128, 2048)
# A call runs this many steps with different routings, so that no step finds its weights in the L2.
STEPS = {1: 16, 16: 4}
# Rounding the tokens and the hidden values to FP8 gives about 0.05.
MAX_ERRORS = {"fp8": 0.08}

Forward = Callable[[Tensor, Tensor, Tensor], Tensor]


def ready_rivals(layer: Layer, inputs: dict[int, list[list[Tensor]]]) -> dict[str, Forward]:
    """One that refuses the layer is left out, and that is printed."""
    import expert_rivals

    # The largest call comes first, since vLLM's workspace moves when it grows.
    sample = inputs[max(inputs)][0]
    found = {}
    for name in expert_rivals.BACKENDS[layer.format]:
        try:
            with torch.device(sample[0].device):
                forward = expert_rivals.layer_with(name, layer, inputs)
            forward(*sample)
            found[name] = forward
        except (RuntimeError, ValueError, AssertionError, ImportError) as error:
            print(f"{name} does not run this layer: {error!r}", flush=True)
    return found


def layer_and_inputs(
    model: str, kind: str, tokens: list[int]
) -> tuple[Layer, dict[int, list[list[Tensor]]]]:
    with torch.device("cuda"):
        layer = layer_of(SHAPES[model], kind)
        steps = {m: range(STEPS.get(m, 1)) for m in tokens}
        return layer, {m: [routed_tokens(layer.shape, m) for _ in steps[m]] for m in tokens}


def compile_rivals(model: str, kind: str, tokens: list[int]) -> None:
    """They take up to minutes on one core, as does the driver for Marlin, and use the disk."""
    from expert_rivals import as_in_a_worker

    with torch.inference_mode(), as_in_a_worker(torch.device("cuda")):
        layer, inputs = layer_and_inputs(model, kind, tokens)
        for forward in ready_rivals(layer, inputs).values():
            for steps in inputs.values():
                forward(*steps[0])


def measure(
    layer: Layer, sides: dict[str, Forward], steps: list[list[Tensor]], wanted: Tensor
) -> Json:
    def is_right(name: str) -> bool:
        error = (sides[name](*steps[0]).float() - wanted).norm()
        if error <= MAX_ERRORS.get(layer.format, 0.02) * wanted.norm():
            return True
        print(f"{name} is left out, since it has an error of {error / wanted.norm():.3f}")
        return False

    sides = {name: sides[name] for name in filter(is_right, sides)}
    if "hone" not in sides or len(sides) == 1:
        raise SystemExit("there is nothing to compare")

    def all_steps(forward: Forward) -> list[Tensor]:
        return [forward(*each) for each in steps]

    no_inputs: list[list[Tensor]] = [[]]
    calls = {name: (functools.partial(all_steps, each), no_inputs) for name, each in sides.items()}
    times = {name: us / len(steps) for name, us in torch_timer.race_on_copies(calls).items()}
    peer = min(times.keys() - {"hone"}, key=times.__getitem__)
    floor_bytes = statistics.mean(used_bytes(layer, ids) for _, ids, _ in steps)
    of_floor = floor_bytes / torch_timer.memory_bytes_per_us() / times["hone"]
    return {"us": times, "peer": peer, "ratio": times[peer] / times["hone"], "of_floor": of_floor}


def print_kernels(name: str, forward: Forward, steps: list[list[Tensor]]) -> None:
    """Of one step, in a CUDA graph and with a cold L2."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward(*steps[0])
    graph.replay()
    torch.ones(2 * torch_timer.l2_bytes(), dtype=torch.uint8, device="cuda").any()
    torch_timer.print_kernels(name, graph.replay)


def run_layer(model: str, kind: str, arguments: argparse.Namespace) -> list[Json]:
    layer, inputs = layer_and_inputs(model, kind, arguments.tokens)
    experts = for_hone(layer)
    sides = ready_rivals(layer, inputs)
    sides["hone"] = functools.partial(op.run, model, experts)
    problems = {m: experts.problem(steps[0][0], layer.shape.topk) for m, steps in inputs.items()}
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    # One call would share its budget by duration, and leave the fewest tokens next to none.
    choices = {m: hone.tune(x, budget_s=arguments.budget)[x] for m, x in problems.items()}
    results = []
    for m, steps in inputs.items():
        x, ids, weights = steps[0]
        wanted = one_by_one(x, ids, weights, experts.tensors, problems[m]).float()
        row: Json = {
            "model": model,
            "format": kind,
            "tokens": m,
            "config": choices[m].config,
        }
        row |= measure(layer, sides, steps, wanted)
        results.append(row)
        figures = (
            f"{row['us']['hone']:8.1f} us  {row['peer']:10}{row['ratio']:6.3f}"
            f"{row['of_floor']:6.2f} of the floor"
        )
        print(f"{kind:6}{model:12}{m:5}{figures}", flush=True)
        for name in ("hone", row["peer"]) if arguments.profile else ():
            print_kernels(name, sides[name], steps)
    return results


def row_of(result: Json) -> Row:
    words = {x: str(result[x]) for x in ("model", "format", "tokens", "peer", "config")}
    words["of_floor"] = f"{result['of_floor']:.2f}"
    return words | columns_of(result["us"], result["ratio"])


def print_summary(rows: list[Json]) -> None:
    for kinds in (("bf16",), ("fp8",), ("int4", "mxfp4")):
        if ratios := [row["ratio"] for row in rows if row["format"] in kinds]:
            mean = statistics.geometric_mean(ratios)
            print(f"{' and '.join(kinds):16}{mean:7.3f}, at worst {min(ratios):.3f}")
    small = [row["of_floor"] for row in rows if row["format"] == "bf16" and row["tokens"] <= 128]
    if shares := [each for each in small if each]:
        print(f"bf16 up to 128 tokens has {statistics.geometric_mean(shares):.2f} of the floor")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--tokens", nargs="+", type=int, default=TOKENS)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--db", type=Path, help="a store to keep; by default an empty one")
    parser.add_argument("--budget", type=float, default=0, help="seconds of tuning for a row")
    parser.add_argument("--profile", action="store_true", help="list each row's kernels")
    parser.add_argument("--shapes", type=Path, help="a CSV file for each row's figures")
    arguments = parser.parse_args()

    os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    from expert_rivals import as_in_a_worker

    torch.manual_seed(0)
    print(torch.cuda.get_device_name())
    layers = [(x, y) for x in arguments.models for y in arguments.formats if y in SHAPES[x].formats]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, max_tasks_per_child=1) as pool:
        for each in [pool.submit(compile_rivals, *layer, arguments.tokens) for layer in layers]:
            each.result()
    rows: list[Json] = []
    with private_daemon(arguments.programs, arguments.db) as daemon:
        hone.configure(server=daemon.address, tune_on_miss=False)
        with torch.inference_mode(), as_in_a_worker(torch.device("cuda")):
            for model, kind in layers:
                rows += run_layer(model, kind, arguments)
                if arguments.shapes:
                    write_csv(arguments.shapes, list(map(row_of, rows)), last="config")
    print_summary(rows)


if __name__ == "__main__":
    main()
