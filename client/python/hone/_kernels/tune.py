"""Tunes a user's kernel from Python, with the arguments that Kernel Tuner takes."""

import json
import os
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from hone import _core
from hone._client import honed_command
from hone._kernels import t1
from hone._kernels.tuned import KernelOptions, TunedKernel
from hone._progress import ProgressBar
from hone._types import Device, Error

# Kernel Tuner names its backends there too.
_LANGUAGES = {"C": "C++", "CUPY": "CUDA", "NVCUDA": "CUDA", "PYCUDA": "CUDA"}


def _source_file(source: str | os.PathLike[str], folder: Path) -> Path:
    if not isinstance(source, str) or "{" not in source:
        return Path(source).resolve()
    (folder / "source").write_text(source, encoding="utf-8")
    return folder / "source"


def _with_full_paths(options: Sequence[str]) -> list[str]:
    words = iter(options)
    joined = [each + next(words, "") if each == "-I" else each for each in words]
    return [f"-I{Path(o[2:]).resolve()}" if o.startswith("-I") else o for o in joined]


def _arguments_and_answers(
    arguments: Sequence[Any],
    answers: Sequence[Any],
    writes: Collection[int],
    updates: Collection[int],
    constants: Mapping[str, Any],
    folder: Path,
) -> t1.Json:
    if len(answers) != len(arguments):
        raise ValueError("answer must have an array or None for each argument")
    if strays := {*writes, *updates} - set(range(len(arguments))):
        raise ValueError(f"there is no argument at position {strays.pop()}")
    listed, expected = [], []
    for position, (value, answer) in enumerate(zip(arguments, answers, strict=True)):
        name, is_written = f"arguments[{position}]", answer is not None or position in writes
        access = "ReadWrite" if position in updates else "WriteOnly" if is_written else "ReadOnly"
        listed.append(t1.argument(value, name, folder / f"{position}.in", access))
        if answer is not None:
            expected.append(t1.answer(answer, value, name, folder / f"{position}.out"))
    for name, value in constants.items():
        fields = t1.argument(value, name, folder / f"{len(listed)}.in", "ReadOnly")
        listed.append(fields | {"MemoryType": "Symbol"})
    return {"Arguments": listed, "ReferenceArguments": expected}


def tune_kernel(
    kernel_name: str,
    kernel_source: str | os.PathLike[str],
    problem_size: int | str | Sequence[int | str],
    arguments: Sequence[Any],
    tune_params: Mapping[str, Sequence[Any]],
    *,
    grid_div_x: Sequence[str] | None = None,
    grid_div_y: Sequence[str] | None = None,
    grid_div_z: Sequence[str] | None = None,
    restrictions: Sequence[str] | None = None,
    answer: Sequence[Any] | None = None,
    reference: Mapping[str, Any] | None = None,
    writes: Collection[int] = (),
    updates: Collection[int] = (),
    atol: float = 1e-6,
    rtol: float = 1e-5,
    cmem_args: Mapping[str, Any] | None = None,
    smem_args: Mapping[str, int | str] | None = None,
    block_size_names: Sequence[str] | None = None,
    compiler_options: Sequence[str] | None = None,
    lang: str | None = None,
    device: Device = None,
    cache: str = "",
    objective: str = "",
    budget_s: float = 0,
    max_trials: int = 0,
    seed: int = 0,
    force: bool = False,
    progress: bool = False,
) -> TunedKernel:
    """Has the daemon tune a CUDA kernel or a C++ function, and returns the config that won.

    `kernel_source` is a file or the text itself. `arguments` are NumPy, CuPy or PyTorch arrays and
    typed scalars, which are not changed. Each config must give `answer`, which has an array or None
    for each argument, or else the outputs of the config `reference`. An array that has an answer,
    or whose position is in `writes`, is an output, and is poisoned before each run. List it in
    `updates` instead if the kernel reads it too, or leaves part of it as it is.
    The budget is a minute by default. A choice that is stored for the same data comes at once.
    """
    if answer is None and not reference:
        raise ValueError("nothing says which outputs are right; give answer or reference")
    if answer is None and not writes and not updates:
        raise ValueError("with a reference, list the outputs' positions in writes or updates")
    language = (lang or "CUDA").upper()
    with tempfile.TemporaryDirectory(prefix="hone-") as temporary:
        folder = Path(temporary)
        answers = [None] * len(arguments) if answer is None else answer
        specification = {
            "Language": _LANGUAGES.get(language, language),
            "KernelName": kernel_name,
            "KernelFile": str(_source_file(kernel_source, folder)),
            "CompilerOptions": _with_full_paths([*(compiler_options or ()), "-I."]),
            "SharedMemory": str(smem_args["size"] if smem_args else 0),
            **t1.launch(
                problem_size,
                tune_params,
                block_size_names or (),
                (grid_div_x, grid_div_y, grid_div_z),
            ),
            **_arguments_and_answers(arguments, answers, writes, updates, cmem_args or {}, folder),
        }
        description = {
            "ConfigurationSpace": t1.space(tune_params, restrictions or ()),
            "KernelSpecification": specification,
        }
        file = folder / "tune_kernel"
        file.write_text(json.dumps(description))
        options = KernelOptions(str(file), {}, "", cache, objective, device)
        config = t1.config(reference or {})
        bar, finished = ProgressBar(), False
        try:
            search = budget_s, max_trials, force, seed
            show = bar.show if progress else None
            _core.tune_kernel(options, config, atol, rtol, *search, *honed_command(), show)
            finished = True
        except ValueError as error:
            raise ValueError(str(error).removeprefix(f"{file}: ")) from None
        except Error as error:
            if not re.search("was not written|is -?nan and|ReadWrite", str(error)):
                raise
            hint = (
                "If the kernel reads an output, or leaves part of it as it is, list it in updates"
            )
            raise Error(f"{error}. {hint}", error.code) from None
        finally:
            bar.close(finished)
        return TunedKernel(options)
