"""$HONE_BUILD names the build folder, and `make test-deploy` puts the tools on the path."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
BUILD = Path(os.environ.get("HONE_BUILD", ROOT / "build")).resolve()
NATS_SERVER = shutil.which("nats-server") or "/usr/sbin/nats-server"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def eventually(get):
    """The first result that is true."""
    deadline = time.monotonic() + 120
    while not (result := get()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@pytest.fixture
def start(tmp_path):
    """Starts a server for one test. Returns what follows `announcement` in its output."""
    with ExitStack() as stack:

        def start(announcement, *command):
            log = tmp_path / f"{time.monotonic_ns()}.log"
            with log.open("w") as output:
                server = subprocess.Popen(command, stdout=output, stderr=output, cwd=tmp_path)
            stack.enter_context(server)
            stack.callback(server.terminate)
            eventually(lambda: announcement in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            return log.read_text().partition(announcement)[2].split()[0]

        yield start
