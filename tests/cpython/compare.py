"""Runs CPython's own tests bare and under gpuwhy. Fails if a result differs, or if gpuwhy raises a false alarm."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"
SUITES = [
    "test_multiprocessing_spawn",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_fork",
    "test_subprocess",
    "test_signal",
    "test_threading",
    "test_os",
    "test_mmap",
    "test_ctypes",
]
LOOPBACK_ONLY = ["unshare", "--net"] if os.getuid() == 0 else ["unshare", "--map-root-user", "--net"]
LOOPBACK_ONLY += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ALARM = re.compile(r"^(?:warning|error)\[[a-z-]+\].*", re.MULTILINE)
# These make a child abort on purpose (test_run_abort, test_daemon_threads_fatal_error), so that alarm is true.
ABORTING_SUITES = {"test_subprocess", "test_threading"}
ABORT = re.compile(r"(warning|error)\[crash\]: .*SIGABRT")  # It is an error where the suite fails too.
RAISED = re.compile(r"error\[crash\]: .* raised ")  # A suite that fails by itself has an exception to report.


def run_suite(python, suite, folder, prefix=()):
    """Returns each test's outcome, and the suite's exit status as if it were one more test."""
    folder.mkdir(parents=True)
    command = [
        *LOOPBACK_ONLY,
        *prefix,
        python,
        "-m",
        "test",
        "-v",
        "--timeout=1200",
        f"--junit-xml={folder}/tests.xml",
        suite,
    ]
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode
    outcomes = {"exit status": str(status)}
    if (folder / "tests.xml").exists():
        for case in ElementTree.parse(folder / "tests.xml").iter("testcase"):
            faults = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
            outcomes[case.get("name")] = faults[0] if faults else "passed"
    return outcomes


def compare(options, suite):
    folder = options.keep / suite
    shutil.rmtree(folder, ignore_errors=True)
    bare = run_suite(options.python, suite, folder / "bare")
    watched = run_suite(options.python, suite, folder / "gpuwhy", [options.gpuwhy, "run", "-o", "run.gpuwhy", "--"])

    faults = [
        f"{name}: {bare.get(name, 'not run')} bare, {watched.get(name, 'not run')} under gpuwhy"
        for name in sorted(bare.keys() | watched.keys())
        if bare.get(name) != watched.get(name)
    ]
    alarms = ALARM.findall((folder / "gpuwhy" / "log").read_text(errors="replace"))
    if bare["exit status"] != "0":
        alarms = [alarm for alarm in alarms if not RAISED.match(alarm)]
    faults += [alarm for alarm in alarms if not (suite in ABORTING_SUITES and ABORT.match(alarm))]
    passed = [list(outcomes.values()).count("passed") for outcomes in (bare, watched)]
    if passed[0] == 0:
        faults.append(f"no test passed bare: see {folder}/bare/log")
    heading = f"{suite}: of {len(bare) - 1} tests, {passed[0]} pass bare and {passed[1]} under gpuwhy"
    print(heading, *faults, sep="\n    ", flush=True)
    return not faults


def borrow_tests(folder):
    """conda-forge's interpreters have no `test` package. Most of an older one passes; the rest fails either way."""
    tests = subprocess.check_output([SYSTEM_PYTHON, "-c", "import test; print(test.__path__[0])"], text=True).strip()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "test").symlink_to(tests)
    os.environ.update(PYTHONPATH=str(folder), PYTHONDONTWRITEBYTECODE="1")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES)
    parser.add_argument(
        "--python", type=lambda name: os.path.abspath(shutil.which(name) or name), default=SYSTEM_PYTHON
    )
    parser.add_argument("--borrow-tests", action="store_true", help=f"use the `test` package of {SYSTEM_PYTHON}")
    parser.add_argument("--gpuwhy", type=os.path.abspath, default=ROOT / "build" / "gpuwhy")
    parser.add_argument(
        "--keep",
        type=lambda text: Path(text).resolve(),
        default=ROOT / "build" / "cpython",
        help="where logs and recordings go",
    )
    options = parser.parse_args()
    if options.borrow_tests:
        borrow_tests(options.keep / "borrowed")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and tests would fail
    with ThreadPoolExecutor(4) as pool:
        return 0 if all(list(pool.map(lambda suite: compare(options, suite), options.suites))) else 1


if __name__ == "__main__":
    sys.exit(main())
