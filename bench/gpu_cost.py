"""What gpuwhy costs a GPU job, beside each peer that is installed."""

import argparse
import glob
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from paired import play_rounds, summary

HERE = Path(__file__).resolve().parent
GPUWHY = os.environ.get("GPUWHY", str(HERE.parent / "build" / "gpuwhy"))
TARGETS = {"launches": 1.005, "torch-small": 1.02, "jax": 1.02, "torch-large": 1.005, "nccl": 1.01}
ROUNDS_TOGETHER = {"torch-large": 3}  # so that they fit in 80 GB
CORES = 4
os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", ".01")  # several run side by side
os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")


def program(name, folder):
    if name != "launches":
        return [sys.executable, str(HERE / "gpu" / "steps.py"), name]
    subprocess.run(
        ["nvcc", "-O2", "-arch=native", HERE / "gpu" / "launches.cu", "-o", f"{folder}/launches"], check=True
    )
    return [f"{folder}/launches"]


def peers(name, command, folder):
    found = {}
    bundled = glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys")
    if nsys := shutil.which("nsys") or next(iter(bundled), None):
        found["Nsight Systems"] = [nsys, "profile", "-t", "cuda", "-s", "none", "-o", f"{folder}/{name}", *command]
    if name == "launches" and shutil.which("compute-sanitizer"):
        found["compute-sanitizer"] = ["compute-sanitizer", "--leak-check", "full", *command]
    if name != "launches" and shutil.which("py-spy"):
        found["py-spy"] = ["py-spy", "record", "-o", f"{folder}/{name}.svg", "--", *command]
    if name.startswith("torch"):
        found["PyTorch's history"] = [*command, "--history"]
    return found


def commands_of_round(number, name, job, options, folder):
    # Only the job is pinned. The supervisor runs where the kernel puts it, as it does for users.
    cpus = sorted(os.sched_getaffinity(0))
    own = {cpus[(number * CORES + core) % len(cpus)] for core in range(CORES)}
    command = ["taskset", "-c", ",".join(map(str, own)), *job]
    watched = [GPUWHY, "run", "--force", "-o", f"{folder}/{name}{number}.gpuwhy", "--", *command]
    commands = {"bare": command, "gpuwhy": watched} | ({} if options.no_control else {"bare again": command})
    return commands | (peers(name, command, folder) if number == 0 and not options.no_peers else {})


def measure(name, options, folder):
    job = program(name, folder)
    rounds = [commands_of_round(number, name, job, options, folder) for number in range(options.rounds)]
    together = ROUNDS_TOGETHER.get(name, 12 if options.no_control else 8)
    results = []
    for first in range(0, len(rounds), together):
        results += play_rounds(rounds[first : first + together], options.bursts, options.seconds)
    print(f"{name}: {statistics.median(seconds for _, seconds in results) * 1e6:.1f} us bare; target {TARGETS[name]}")
    for variant in list(rounds[0])[1:]:
        ratios = [ratios[variant] for ratios, _ in results if variant in ratios]
        each = " ".join(f"{ratio:.3f}" for ratio in ratios)
        print(f"  {variant:20} {summary(ratios) + ': ' + each if ratios else 'did not run'}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TARGETS), metavar="|".join(TARGETS))
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--bursts", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=0.1)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-control", action="store_true")
    options = parser.parse_args()
    if not shutil.which("nvidia-smi") or not shutil.which("nvcc"):
        print("skipped: these need a GPU and nvcc")
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            measure(name, options, folder)


if __name__ == "__main__":
    main()
