#!/usr/bin/env python3
"""Measures what it costs experts to gather their rows, or to scatter them."""

import argparse
from pathlib import Path

from driver import PROGRAMS, Hone, Row, problem_of
from hopper_runs import retime_own, warm_daemon

# Qwen3-30B's gate and up projections, for 4,096 tokens that each go to 8 experts.
EXPERTS = {"m": "32768", "n": "1536", "k": "2048", "groups": "128"}
ROUTINGS = {"gather": "4096", "scatter": "on"}


def tuned_us(hone: Hone, row: Row) -> float:
    [choice] = hone("tune", *problem_of(row), "--budget=3s")
    return float(retime_own(hone, row, choice)["time_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    with warm_daemon(parser.parse_args().programs) as hone:
        plain_us = tuned_us(hone, EXPERTS)
        print(f"{'in order':10}{plain_us:8.1f} us")
        for flag, value in ROUTINGS.items():
            time_us = tuned_us(hone, EXPERTS | {flag: value})
            print(f"{flag:10}{time_us:8.1f} us{time_us / plain_us:8.3f}")


if __name__ == "__main__":
    main()
