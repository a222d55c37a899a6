#!/usr/bin/env python3
"""Measures the daemon's start and its look-ups with a million choices, and a hit in libhone."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from driver import PROGRAMS, private_daemon


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--helper", type=Path, default=PROGRAMS.parent / "bench" / "lookup")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "hone.db")
        with private_daemon(arguments.programs, database) as hone:
            [choice] = hone("tune", "256x256x256", "--trials=12")
        print(f"Each choice is a copy of {choice['config']['text']}", flush=True)
        subprocess.run([arguments.helper, "fill", database], check=True)
        began = time.monotonic()
        with private_daemon(arguments.programs, database) as hone:
            print(f"start: {time.monotonic() - began:.2f} s", flush=True)
            subprocess.run([arguments.helper, "time", hone.address], check=True)
            status = Path(f"/proc/{hone.daemon_pid}/status").read_text()
            print(f"peak memory: {int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
