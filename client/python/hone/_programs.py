"""The programs that the wheel holds, and the commands that run them."""

import importlib.util
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

FOLDER = Path(__file__).with_name("bin")

# Where NVIDIA's wheels put NVRTC and cuBLASLt, for CUDA 13 and for CUDA 12.
_NVIDIA_FOLDERS = ("cu13/lib", "cuda_nvrtc/lib", "cublas/lib")


def _is_usable(folder: Path) -> bool:
    """An NVRTC before 12.8, such as PyTorch 2.6's, would only hide the system's."""
    return folder.is_dir() and not any(folder.glob("libnvrtc-builtins.so.12.[0-7]"))


def environment() -> dict[str, str]:
    """What lets the programs use this Python, and the CUDA libraries that PyTorch brought."""
    nvidia = importlib.util.find_spec("nvidia")
    roots = nvidia.submodule_search_locations or [] if nvidia else []
    folders = [Path(root, folder).absolute() for root in roots for folder in _NVIDIA_FOLDERS]
    paths = [
        *(str(each) for each in folders if _is_usable(each)),
        os.environ.get("LD_LIBRARY_PATH"),
    ]
    return {
        "HONE_PYTHON": os.environ.get("HONE_PYTHON") or sys.executable,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths)),
    }


def _become(name: str) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(FOLDER / name, [name, *sys.argv[1:]], os.environ | environment())


def hone() -> NoReturn:
    _become("hone")


def honed() -> NoReturn:
    _become("honed")
