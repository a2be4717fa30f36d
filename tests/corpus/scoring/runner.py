"""Builds one program and runs it under gpuwhy."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .cases import COMPILERS, Case
from .machine import OFFLINE, CannotRun, surroundings

RECORDING, STDOUT, STDERR, GPUWHY_PID = "run.gpuwhy", "stdout.txt", "stderr.txt", "gpuwhy.pid"
DEFAULT_STALL_AFTER = 60
# How long after --stall-after an announcement may come, and how long gpuwhy may take to end.
STALL_MARGIN, ENDING_MARGIN = 15, 30
TIME_LIMIT, LONG_TIME_LIMIT = 600, 1800
STALL_ALERT = re.compile(r"(?:warning|error)\[stalled\]")


@dataclass(frozen=True)
class Settings:
    gpuwhy: str
    python: str
    stall_after: float | None = None
    interrupted: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str
    report: dict[str, Any]
    was_stopped: bool = False


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def build(case: Case, python: str, folder: Path) -> list[str]:
    source = folder / case.job_file
    source.write_text(case.job_text, encoding="utf-8")
    if source.suffix not in COMPILERS:
        return [python, str(source)]
    program = str(folder / source.stem)
    command = [COMPILERS[source.suffix], "-g", "-O1", "-w", str(source), "-o", program, *case.words("build")]
    built = subprocess.run(command, capture_output=True, text=True)
    if built.returncode:
        raise CannotRun(f"it does not build: {built.stderr.strip()[-300:]}")
    return [program]


def is_time_to_stop(case: Case, settings: Settings, since_ready: float, folder: Path) -> bool:
    """A program that is healthy or stalls is left until a stall is announced or overdue, or it would prove nothing."""
    if since_ready < float(case.header["stop-after"]):
        return False
    if not case.is_healthy and "stalled" not in case.expected_ids:
        return True
    is_overdue = since_ready > (settings.stall_after or DEFAULT_STALL_AFTER) + STALL_MARGIN
    return is_overdue or bool(STALL_ALERT.search(read(folder / STDERR)))


def follow(case: Case, settings: Settings, job: subprocess.Popen[bytes], folder: Path) -> bool:
    """Waits for the job's end, and says whether its time to be stopped came first."""
    limit = LONG_TIME_LIMIT if case.group == "long" else TIME_LIMIT
    start, ready = time.monotonic(), math.inf
    while job.poll() is None:
        now = time.monotonic()
        if now - start > limit:
            raise CannotRun(f"it had not ended after {limit} s")
        if "stop-after" in case.header:
            if ready > now and re.search(r"^ready\b", read(folder / STDOUT), re.M):
                ready = now
            if is_time_to_stop(case, settings, now - ready, folder):
                return True
        if settings.interrupted.wait(0.1):
            raise CannotRun("the score was interrupted")
    return False


def end(job: subprocess.Popen[bytes], folder: Path) -> None:
    """Only gpuwhy gets the SIGTERM, as from a scheduler. Whatever outlasts it is killed."""
    if job.poll() is None:
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            os.kill(int(read(folder / GPUWHY_PID)), signal.SIGTERM)
            job.wait(ENDING_MARGIN)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(job.pid, signal.SIGKILL)


def watched_command(case: Case, settings: Settings, folder: Path) -> list[str]:
    flags = ["--stall-after", str(settings.stall_after)] if settings.stall_after else []
    command = [settings.gpuwhy, "run", "-o", RECORDING, *flags, "--", *build(case, settings.python, folder)]
    # Behind tests/offline gpuwhy is not our child, so a shell leaves the pid that it then takes over.
    command = ["sh", "-c", f'echo $$ >{GPUWHY_PID} && exec "$@"', "sh", *command]
    return [*OFFLINE, *command] if "ray" in case.needs else command


def report_of(gpuwhy: str, recording: Path) -> dict[str, Any]:
    done = subprocess.run([gpuwhy, "report", "--format", "json", str(recording)], capture_output=True)
    if done.returncode:
        raise CannotRun(f"there is no report: {done.stderr.decode(errors='replace').strip()}")
    return json.loads(done.stdout)


def run_case(case: Case, settings: Settings, folder: Path) -> Run:
    """Leaves the recording and the logs in the folder."""
    command = watched_command(case, settings, folder)
    with contextlib.ExitStack() as stack:
        variables = stack.enter_context(surroundings(case, settings.python))
        job = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **variables},
            # An open pipe keeps a program that reads its input waiting, as a terminal would.
            stdin=subprocess.PIPE,
            stdout=stack.enter_context((folder / STDOUT).open("wb")),
            stderr=stack.enter_context((folder / STDERR).open("wb")),
            start_new_session=True,
        )
        stack.enter_context(job)
        stack.callback(end, job, folder)
        was_stopped = follow(case, settings, job, folder)
    report = report_of(settings.gpuwhy, folder / RECORDING)
    return Run(job.returncode, read(folder / STDOUT), read(folder / STDERR), report, was_stopped)
