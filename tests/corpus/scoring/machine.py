"""What a program needs of the machine: whether it is there, and the processes that must run beside the job."""

from __future__ import annotations

import contextlib
import functools
import subprocess
from pathlib import Path
from typing import Iterator

from .cases import COMPILERS, CORPUS, Case

OFFLINE = ["bash", str(CORPUS.parent / "offline")]
PYTHON_CHECKS = {
    "egl": "import ctypes; ctypes.CDLL('libEGL.so.1')",
    "torch-cuda": "import torch; assert torch.version.cuda",
    "torch-cpu": "import torch; assert not torch.version.cuda",
}


class CannotRun(Exception):
    """The program could not be built, started or reported on."""


def check_for(need: str, python: str) -> list[str]:
    if need == "gpu":
        return ["nvidia-smi", "-L"]
    if need == "display":
        return ["sh", "-c", "command -v Xvfb"]
    if need in COMPILERS.values():
        return [need, "--version"]
    finds_module = f"import importlib.util; assert importlib.util.find_spec({need!r})"
    return [*(OFFLINE if need == "ray" else []), python, "-c", PYTHON_CHECKS.get(need, finds_module)]


@functools.lru_cache(maxsize=None)
def has(need: str, python: str) -> bool:
    try:
        return subprocess.run(check_for(need, python), capture_output=True).returncode == 0
    except OSError:
        return False


def missing_need(case: Case, python: str) -> str | None:
    return next((need for need in case.needs if not has(need, python)), None)


@contextlib.contextmanager
def running(*command: str) -> Iterator[str]:
    """Gives the command's first line of output, which it prints once it is of use."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            if not (line := process.stdout.readline().strip()):
                raise CannotRun(f"`{' '.join(command)}` did not start")
            yield line
        finally:
            process.terminate()


@contextlib.contextmanager
def surroundings(case: Case, python: str) -> Iterator[dict[str, str]]:
    """Starts the screen and the neighbour that the program asks for, and gives the variables to add for it."""
    variables = {"PYTHONUNBUFFERED": "1"}
    for word in case.words("env"):
        key, _, variables[key] = word.partition("=")
    with contextlib.ExitStack() as stack:
        if "display" in case.needs:
            variables["DISPLAY"] = ":" + stack.enter_context(running("Xvfb", "-displayfd", "1", "-nolisten", "tcp"))
        if "beside" in case.header:
            stack.enter_context(running(python, str(Path(__file__).with_name("neighbour.py")), case.header["beside"]))
        yield variables
