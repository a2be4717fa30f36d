"""What heap sampling costs: a malloc and free in nanoseconds, and Python in instructions and in CPU time."""

import importlib.util
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from paired import summary

HERE = Path(__file__).resolve().parent
GPUWHY = os.environ.get("GPUWHY", str(HERE.parent / "build" / "gpuwhy"))
ENVIRONMENT = os.environ | {"PYTHONHASHSEED": "0"}


def watched(folder, *command):
    return [GPUWHY, "run", "-q", "--force", "-o", f"{folder}/run.gpuwhy", "--", *command]


def output_of(command):
    return subprocess.run(command, env=ENVIRONMENT, check=True, capture_output=True, text=True).stdout


def malloc_and_free(folder, pairs=7):
    program = f"{folder}/malloc_cost"
    subprocess.run(["cc", "-O2", "-pthread", HERE / "malloc_cost.c", "-o", program], check=True)
    print("malloc and free (target: 4 ns added)")
    for threads, least, most in [(1, 16, 256), (16, 16, 256), (1, 1024, 16384), (1, 65536, 120000)]:
        command = [program, str(threads), str(least), str(most)]
        runs = [(float(output_of(command)), float(output_of(watched(folder, *command)))) for _ in range(pairs)]
        usual = statistics.median(bare for bare, _ in runs)
        low, middle, high = statistics.quantiles([hooked - bare for bare, hooked in runs], n=4)
        print(
            f"  {threads:2} threads, {least} to {most} bytes: {usual:.1f} ns bare, "
            f"{middle:.1f} ns added (quartiles {low:.1f} to {high:.1f})"
        )


def instructions(folder):
    if not shutil.which("valgrind"):
        print("instructions: not measured, as valgrind is not installed")
        return
    counts = Path(folder, "callgrind.out")

    def count(command):
        output_of(command)
        return int(counts.read_text().split("summary:")[1].split()[0])

    print("allocation-heavy Python, in instructions (target: 1.02 when it does not leak)")
    for kind in ("steady", "leaking"):
        command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}"]
        command += [sys.executable, HERE / "allocating.py", kind, "60"]
        print(f"  {kind}: {count(watched(folder, *command)) / count(command):.4f}")


def cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime if done.returncode == 0 else None


def beside_peers(folder, rounds=5):
    script = [HERE / "allocating.py", "steady", "400"]
    bare = [sys.executable, *script]
    variants = {"bare": bare, "bare again": bare, "gpuwhy": watched(folder, *bare)}
    if importlib.util.find_spec("memray"):
        variants["memray"] = [sys.executable, "-m", "memray", "run", "-q", "-f", "-o", f"{folder}/memray.bin", *script]
    if shutil.which("heaptrack"):
        variants["heaptrack"] = ["heaptrack", "-o", f"{folder}/heaptrack", *bare]
    if shutil.which("py-spy"):
        variants["py-spy"] = ["py-spy", "record", "-o", f"{folder}/spy.svg", "--", *bare]
    times = [
        {name: cpu_seconds(variants[name]) for name in random.sample(list(variants), len(variants))}
        for _ in range(rounds)
    ]
    print("the same, in CPU time of the job and the tool together, over bare (95% interval)")
    for name in list(variants)[1:]:
        ratios = [each[name] / each["bare"] for each in times if each[name]]
        print(f"  {name}: {summary(ratios) if ratios else 'failed to run'}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        malloc_and_free(folder)
        instructions(folder)
        beside_peers(folder)


if __name__ == "__main__":
    main()
