#!/usr/bin/env python3
"""Runs the corpus under gpuwhy, and prints faults found, right lines, false alarms and time to alert.

The exit status is 1 if a tuned or long program fails, or if none could run.
"""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scoring.cases import CORPUS, Case, read_cases, select
from scoring.judge import judge, unjudged
from scoring.machine import CannotRun, missing_need
from scoring.results import Result, load, save
from scoring.runner import RECORDING, STDERR, STDOUT, Settings, run_case
from scoring.table import has_passed, table


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="programs or folders to run (default: all but the long ones)")
    add("--gpuwhy", metavar="PATH", default=os.environ.get("GPUWHY", str(CORPUS.parent.parent / "build" / "gpuwhy")))
    add("--python", metavar="PATH", default=sys.executable, help="the interpreter for the programs")
    add("--gpu-only", action="store_true", help="run only the programs that need a GPU")
    add("--long", action="store_true", help="add the runs of over 12 minutes")
    add("--jobs", metavar="N", type=int, default=1, help="run this many at a time, but for those that must be alone")
    add("--keep", metavar="DIR", type=Path, help="keep each program's recording, logs and result here")
    add("--from", metavar="DIR", type=Path, nargs="+", dest="kept", help="run nothing, and sum up these kept results")
    return parser.parse_args()


def executable(name: str) -> str:
    if not (path := shutil.which(name)):
        raise ValueError(f"{name} is not a program that can be run")
    # Links are not followed, as that would lead out of a virtual environment.
    return os.path.abspath(path)


def result_of(case: Case, settings: Settings, folder: Path) -> Result:
    result = unjudged(case)
    result.skipped_for = missing_need(case, settings.python)
    if result.skipped_for:
        return result
    try:
        return judge(case, run_case(case, settings, folder))
    except CannotRun as error:
        result.misses.append(" ".join(str(error).split()))
        return result


def keep(result: Result, source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in (RECORDING, STDOUT, STDERR):
        if (source / name).exists():
            shutil.copy(source / name, target / f"{result.name}.{name}")
    save(result, target)


def run_all(cases: list[Case], settings: Settings, jobs: int, kept: Path | None) -> list[Result]:
    def score(case: Case) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            result = result_of(case, settings, Path(folder))
            if settings.interrupted.is_set():
                return result
            if kept:
                keep(result, Path(folder), kept / case.group)
        if not result.skipped_for:
            word = "miss" if result.misses else "ok"
            sys.stderr.write(f"{word:4}  {case.group}/{case.name} ({result.run_seconds or 0:.0f} s)\n")
        return result

    # The long ones start first, so that the others run meanwhile.
    together = sorted((case for case in cases if not case.runs_alone), key=lambda case: case.group != "long")
    with ThreadPoolExecutor(jobs) as pool:
        try:
            results = list(pool.map(score, together))
        except BaseException:
            # Each job has its own session, so Ctrl-C does not reach it.
            settings.interrupted.set()
            raise
    return results + [score(case) for case in cases if case.runs_alone]


def gather(arguments: argparse.Namespace) -> list[Result]:
    if arguments.kept:
        return load(arguments.kept)
    if arguments.jobs < 1:
        raise ValueError("--jobs must be at least 1")
    cases = select(read_cases(), arguments.names, arguments.long)
    cases = [case for case in cases if "gpu" in case.needs or not arguments.gpu_only]
    settings = Settings(executable(arguments.gpuwhy), executable(arguments.python))
    return run_all(cases, settings, arguments.jobs, arguments.keep)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = gather(parse_arguments())
    except ValueError as error:
        print(f"score: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(table(results))
    return 0 if has_passed(results) else 1


if __name__ == "__main__":
    sys.exit(main())
