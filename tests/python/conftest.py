"""Tests of the installed wheel against a real daemon. $HONE_BIN may name other programs."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import hone

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("HONE_BIN", Path(hone.__file__).with_name("bin"))).resolve()

# Some of transformers' models would look for kernels on the Hub.
os.environ.update(HF_HUB_OFFLINE="1", USE_HUB_KERNELS="NO")


@dataclass
class Daemon:
    address: str
    process: subprocess.Popen

    def __call__(self, *words):
        command = [PROGRAMS / "hone", f"--server={self.address}", *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def force_on(self, workload, *flags):
        """Makes hone's own kernels serve a workload, be they faster or not."""
        self("tune", "--workload", workload, "--trials=2", *flags)
        self("pin", "--workload", workload)
        hone.refresh()


@pytest.fixture
def devices():
    return "cpu"


@pytest.fixture
def daemon(tmp_path, devices, monkeypatch):
    address = f"unix:{tmp_path}/socket"
    flags = [f"--listen={address}", f"--db={tmp_path}/hone.db", f"--devices={devices}"]
    command = [PROGRAMS / "honed", *flags, "--metrics=none", "--no-yield", "--log-level=warning"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "ready\n" in process.stdout
            monkeypatch.setenv("HONE_SERVER", address)
            monkeypatch.chdir(tmp_path)
            hone.configure(server=address, tune_on_miss=False)
            yield Daemon(address, process)
        finally:
            process.terminate()
