#!/usr/bin/env python3
"""Measures the time and memory that `hone workload` takes to read 1 GB of a cuBLASLt log."""

import argparse
import itertools
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from driver import PROGRAMS

LOG_BYTES = 10**9


def call(tokens: int) -> str:
    def matrix(name: str, rows: int, columns: int) -> str:
        return f"{name}=0X7F00 {name}desc=[type=R_16BF rows={rows} cols={columns} ld={rows}]"

    return (
        f"[2026-01-02 03:04:05][cublasLt][7][Trace][cublasLtMatmul] {matrix('A', 4096, 1024)} "
        f"{matrix('B', 4096, tokens)} {matrix('C', 1024, tokens)} {matrix('D', 1024, tokens)} "
        "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] algo=[algoId=6] "
        "workSpace=0X0 workSpaceSizeInBytes=0 beta=0 outOfPlace=0 stream=0X0\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    hone = parser.parse_args().programs / "hone"
    calls = "".join(call(tokens) for tokens in range(1, 1001))
    with tempfile.NamedTemporaryFile("w", suffix=".log") as log:
        log.writelines(itertools.repeat(calls, LOG_BYTES // len(calls)))
        log.flush()
        start = time.monotonic()
        subprocess.run([hone, "workload", log.name], check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - start
    peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{seconds:.1f} s, {peak_kib * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
