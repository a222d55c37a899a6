"""Four kernels from a checkout of AutoTuningAssociation/benchmark_hub, as its scripts tune them."""

import contextlib
import functools
import inspect
import io
import json
import runpy
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from driver import Json

# Those of the scripts' keywords that say what is tuned, and not how.
SHARED = (
    *("kernel_name", "kernel_source", "problem_size", "arguments", "tune_params", "restrictions"),
    *("grid_div_x", "grid_div_y", "block_size_names", "cmem_args", "compiler_options"),
)


class Case(NamedTuple):
    script: str
    check: Json  # How hone verifies.
    fixed: Json  # Parameters that keep one value.
    legal: Json  # What the defaults need in order to meet the conditions.
    sizes: tuple[list[int], ...] = ()  # For the script's `tune`.


CASES = {
    "convolution": Case("convolution_milo.py", {"writes": [0], "atol": 1e-3}, {}, {}),
    "dedispersion": Case(
        "dedisp_milo/dedispersion_milo.py",
        {"writes": [1]},
        {},
        {"tile_stride_x": 0, "tile_stride_y": 0},
    ),
    "gemm": Case("gemm_milo.py", {"updates": [7], "atol": 1e-2}, {}, {}, ([4096] * 3,)),
    # Configs with other numbers of time steps compute other things. Outputs reach 100,000.
    "hotspot": Case(
        "hotspot_milo.py",
        {"writes": [2], "atol": 1, "rtol": 1e-4},
        {"temporal_tiling_factor": 4},
        {},
    ),
}


class CalledError(Exception):
    pass


def _save_dedispersions_inputs(script: Json) -> None:
    """Its script would first compute the answer on one core, which neither tuner is given."""
    count = script["nr_samples_per_channel"] * script["nr_channels"]
    np.save("input_ref", np.random.randint(256, size=count, dtype=np.uint8))
    np.save("shifts_ref", script["get_shifts"]().astype(np.float32))
    np.save("dedisp_ref", np.empty(0))


def _call_of(script: Path, sizes: tuple[list[int], ...]) -> Json:
    """The arguments that the script gives Kernel Tuner."""
    import kernel_tuner

    signature = inspect.signature(kernel_tuner.tune_kernel)
    np.random.seed(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        mock.patch.object(kernel_tuner, "tune_kernel", side_effect=CalledError) as tune_kernel,
        contextlib.suppress(CalledError),
    ):
        names = runpy.run_path(str(script))
        if "get_shifts" in names:
            _save_dedispersions_inputs(names)
        names["tune"](*sizes, device_name="any")
    return signature.bind(*tune_kernel.call_args.args, **tune_kernel.call_args.kwargs).arguments


def _defaults(file: Path) -> Json:
    parameters = json.loads(file.read_text())["ConfigurationSpace"]["TuningParameters"]
    return {each["Name"]: each["Default"] for each in parameters}


@functools.cache
def load(hub: Path, name: str) -> tuple[Json, Json]:
    """The keywords that both tuners get, and those by which hone verifies.

    hone's reference is the config of the defaults in the kernel's T1 file.
    """
    case, folder = CASES[name], hub.resolve() / "kernels"
    script = folder / case.script
    keywords = {x: y for x, y in _call_of(script, case.sizes).items() if x in SHARED}
    if "{" not in keywords["kernel_source"]:
        keywords["kernel_source"] = (script.parent / keywords["kernel_source"]).read_text()

    def flat(value: Any) -> Any:
        return value.ravel("K") if value.ndim else value

    keywords["arguments"] = [flat(each) for each in keywords["arguments"]]
    space = {**keywords["tune_params"], **{key: [x] for key, x in case.fixed.items()}}
    defaults = _defaults(folder / f"{name}_milo.json") | case.legal
    reference = {key: x[0] if len(x) == 1 else defaults[key] for key, x in space.items()}
    return keywords | {"tune_params": space}, case.check | {"reference": reference}
