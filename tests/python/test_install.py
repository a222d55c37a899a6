"""What a user has after `pip install`, with no daemon and nothing else set up."""

import importlib.metadata
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from own_daemon import OwnDaemon

import hone

PACKAGE = Path(hone.__file__).parent
COMMAND = Path(sys.executable).with_name("hone")
TUNE = """
import hone
hone.tune(hone.Problem(4, 8, 8, a_dtype='f32', layout='rrr', device='cpu'), max_trials=1)
"""
RUN = """
import hone, numpy
print(hone.matmul(numpy.ones((4, 8), 'f'), numpy.ones((8, 8), 'f')).sum(), hone.counts().hits)
"""


class User(OwnDaemon):
    def __init__(self, home):
        self.home = home
        super().__init__(home / ".local/state/hone")
        inherited = {name: os.environ[name] for name in os.environ if name.startswith("PYTHON")}
        self.environment = {**inherited, "HOME": str(home), "PATH": os.environ["PATH"]}

    def start(self, *command, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=self.environment | environment, cwd=self.home, **pipes)

    def run(self, *command, status=0, **environment):
        process = self.start(*command, **environment)
        out, err = process.communicate(timeout=300)
        assert process.returncode == status, out + err
        return out + err

    def python(self, script, **options):
        return self.run(sys.executable, "-c", script, **options)


@pytest.fixture
def user(tmp_path_factory):
    if Path("/run/hone/honed.sock").exists():
        pytest.skip("This host runs hone's service.")
    user = User(tmp_path_factory.mktemp("home"))
    yield user
    user.stop_daemon(signal.SIGKILL)


def test_the_wheel_needs_no_library_beyond_those_of_any_linux():
    of_any_linux = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z|resolv)\.so"
    for binary in [*PACKAGE.glob("bin/*"), *PACKAGE.glob("_core*.so")]:
        listed = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        for name, path in re.findall(r"(\S+) => (\S+)", listed):
            assert "hone_gemm.libs" in path or re.match(of_any_linux, name), (binary, name)


def test_the_wheel_carries_the_licences_of_what_it_bundles():
    files = importlib.metadata.files("hone-gemm")
    licences = {file.name: file.read_text() for file in files if "third-party" in file.parts}
    [bill] = (json.loads(file.read_text()) for file in files if "sboms" in file.parts)
    packages = {component["name"] for component in bill["components"]} - {"hone_gemm"}
    assert packages | {"libcli11-dev", "nlohmann-json3-dev", "nanobind"} <= licences.keys()
    assert "Permission is hereby granted" in licences["robin-map"]
    assert "TERMS AND CONDITIONS" in licences["Apache-2.0"]


def test_the_readmes_script_tunes_a_model_and_a_second_run_tunes_nothing(user):
    pytest.importorskip("torch")
    script = ROOT / "examples/pytorch_model.py"
    assert "gate" in user.run(sys.executable, script)
    rows = user.rows()
    user.stop_daemon()
    assert "not tuned" not in user.run(sys.executable, script)
    assert user.rows() == rows


def test_eight_programs_at_once_share_one_daemon_and_tune_once(user):
    for program in [user.start(sys.executable, "-c", TUNE) for _ in range(8)]:
        assert program.communicate(timeout=300) == ("", "")
    assert user.rows()[0] == 1
    assert "another honed" not in (user.state / "honed.log").read_text()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_later_run_finds_what_was_tuned_and_starts_nothing(user, how):
    user.python(TUNE)
    user.stop_daemon(how)
    assert user.python(RUN) == "256.0 1\n"
    assert user.daemon() is None


def test_a_layer_of_experts_starts_the_daemon_that_it_needs(user):
    pytest.importorskip("torch")
    program = """
import hone, torch, warnings
warnings.simplefilter("error")
up, down, ids = torch.ones(2, 8, 4), torch.ones(2, 4, 8), torch.tensor([[1, -1]])
y = hone.moe(torch.ones(1, 4), up, down, ids, torch.ones(1, 2), activation="relu")
print(y.tolist(), hone.counts().fallbacks)
"""
    assert user.python(program) == "[[32.0, 32.0, 32.0, 32.0]] 1\n"


def test_a_revoked_choice_is_not_taken_from_the_store(user):
    user.python(TUNE)
    user.run(COMMAND, "revoke", "4x8x8", "--dtype=f32", "--layout=rrr", "--device=cpu")
    user.stop_daemon()
    assert "no kernel" in user.python(RUN, status=1)


def test_a_store_with_nothing_for_the_device_is_a_miss(user):
    user.run(COMMAND, "--local", "devices")
    assert user.rows() == [0, 0, 0]
    error = user.python(RUN, status=1)
    assert "no kernel" in error and "checksum" not in error


def test_a_miss_starts_nothing_nor_does_tuning_for_a_named_server(user):
    assert "no kernel" in user.python(RUN, status=1)
    assert "no daemon answers" in user.python(TUNE, status=1, HONE_SERVER="unix:absent.sock")
    assert not user.state.exists()


def test_with_no_gpu_and_no_compiler_it_names_the_compiler(user):
    assert "install g++" in user.python(TUNE, status=1, PATH="/nowhere")


def test_the_command_compiles_with_the_nvrtc_that_pytorch_brought(user):
    pytest.importorskip("nvidia")
    words = ["compile", "64x64x64", "--config=simt", "--arch=sm_90a", "-o", "kernel.cubin"]
    loaded = user.run(COMMAND, *words, LD_DEBUG="libs")
    assert re.search(r"calling init: \S*/site-packages/nvidia/\S*libnvrtc\.so", loaded)
    assert (user.home / "kernel.cubin").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(("version", "is_used"), [("12.4", False), ("12.8", True)])
def test_an_nvrtc_that_is_too_old_does_not_hide_the_systems(user, version, is_used):
    folder = user.home / "nvidia/cuda_nvrtc/lib"
    folder.mkdir(parents=True)
    (user.home / "nvidia/__init__.py").touch()
    (folder / f"libnvrtc-builtins.so.{version}").touch()
    script = "import hone._programs as p; print(p.environment()['LD_LIBRARY_PATH'])"
    assert (str(folder) in user.python(script)) == is_used


def test_the_doctor_finds_a_fresh_install_sound(user):
    findings = [json.loads(line) for line in user.run(COMMAND, "--json", "doctor").splitlines()]
    assert {"driver", "CPU compiler", "daemon", "store"} <= {each["part"] for each in findings}
