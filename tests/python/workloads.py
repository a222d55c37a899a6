"""What `hone workload` prints, which needs no daemon."""

import json
import os
import re
import subprocess
import sys

from conftest import PROGRAMS


def run_workload(*words, **environment):
    command = [PROGRAMS / "hone", "workload", *words]
    environment = os.environ | {"HONE_PYTHON": sys.executable} | environment
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)


def listed(*words, **environment):
    """Each problem's count, by its text and then the reason why it cannot be tuned, if any."""
    done = run_workload(*words, **environment)
    assert done.returncode == 0, done.stderr
    rows = (re.search(r"(\d+)  (\d+x\d+x\d+.*)", line) for line in done.stdout.splitlines()[1:])
    return {re.sub(r"  +(line \d+: )?", " ! ", row[2]): int(row[1]) for row in rows}


def listed_by_transformers(folder, config, moe=False, **options):
    """The same at 7 tokens, from a model that this process builds, which saves starting Python."""
    from hone._listing.workload import describe

    layers = describe(config, **options)
    assert [line for line in layers if "warning" in line] == []
    with (folder / "layers.json").open("w") as file:
        for layer in (each for each in layers if each.get("moe", False) == moe):
            m = -(-7 * layer["rows_per_token"] // layer["ranks_sharing_rows"])
            row = {"m": m, "count": layer["count"], "reason": layer["reason"]}
            print(json.dumps(layer["problem"] | row), file=file)
    return listed(folder / "layers.json")
