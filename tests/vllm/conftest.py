"""Tests of the installed wheel's plug-in, in a real vLLM on the CPU."""

import os
import sys
from pathlib import Path

import pytest

HELPERS = str(Path(__file__).resolve().parents[1] / "python")
sys.path.append(HELPERS)
os.environ.update(
    VLLM_NO_USAGE_STATS="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    VLLM_ENABLE_V1_MULTIPROCESSING="0",
    VLLM_CPU_OMP_THREADS_BIND="nobind",
    HONE_DEVICES="cpu",
)


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """Each file of tests has a store, a daemon and vLLM's caches to itself."""
    from own_daemon import OwnDaemon

    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", HELPERS, prepend=os.pathsep)
        patch.delenv("HONE_SERVER", raising=False)
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        patch.setenv("VLLM_CACHE_ROOT", str(folder / "vllm"))
        yield folder
        OwnDaemon().stop_daemon()
