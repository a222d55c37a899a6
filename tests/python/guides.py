"""Follows a guide of docs/guides as a reader would, from top to bottom in one shell."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from own_daemon import OwnDaemon

GUIDES = Path(__file__).resolve().parents[2] / "docs/guides"
FENCE = re.compile(r"(?P<before>[^\n]*)\n+```(?P<language>\w+)\n(?P<text>.*?)```", re.DOTALL)


def has_gpu():
    return subprocess.run("nvidia-smi -L", shell=True, capture_output=True).returncode == 0


def script_of(guide):
    """A fence is a file to save, commands, or what they print."""
    script = "set -euo pipefail\n"
    for before, language, text in FENCE.findall(guide):
        needs = re.fullmatch(r"<!-- needs (.*) -->", before)
        if name := re.search(r"as `([\w.]+)`:$", before):
            script += f"cat > {name[1]} <<'END OF FILE'\n{text}END OF FILE\n"
        elif language == "sh":
            script += text if not needs or (needs[1] == "a GPU" and has_gpu()) else ""
        else:
            assert language == "text", f"Nothing says what to do with this:\n{text}"
    return script


def follow(name, folder):
    """Returns all that its commands printed. The reader has no store and no daemon yet."""
    environment = {key: value for key, value in os.environ.items() if key != "HF_HUB_OFFLINE"}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment["XDG_STATE_HOME"] = str(folder / "state")
    command = ["bash", "-c", script_of((GUIDES / f"{name}.md").read_text())]
    output = folder / "output"
    with output.open("w") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        shell = subprocess.Popen(
            command, cwd=folder, env=environment, start_new_session=True, **streams
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(timeout=900)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        OwnDaemon(folder / "state/hone").stop_daemon()
    logs = "".join(f"\n{log.name}:\n{log.read_text()}" for log in folder.rglob("*.log"))
    assert shell.wait() == 0, output.read_text() + logs
    return output.read_text()
