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

from paired import one_round, summary

HERE = Path(__file__).resolve().parent
GPUWHY = os.environ.get("GPUWHY", str(HERE.parent / "build" / "gpuwhy"))
TARGETS = {"launches": 1.01, "torch-small": 1.02, "jax": 1.02, "torch-large": 1.01}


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
    if name.startswith("torch"):
        found["PyTorch's history"] = [*command, "--history"]
    return found


def measure(name, options, folder):
    # Only the job is pinned. The supervisor runs where the kernel puts it, as it does for users.
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[-4:]))
    command = ["taskset", "-c", cpus, *program(name, folder)]
    watched = [GPUWHY, "run", "--force", "-o", f"{folder}/{name}.gpuwhy", "--", *command]
    ratios, bare = {}, []
    for number in range(options.rounds):
        commands = {"bare": command, "gpuwhy": watched, "bare again": command}
        if number == 0 and not options.no_peers:
            commands |= peers(name, command, folder)
        measured, seconds = one_round(commands, options.bursts, options.seconds)
        bare.append(seconds)
        for variant, ratio in measured.items():
            ratios.setdefault(variant, []).append(ratio)
    print(f"{name}: {statistics.median(bare) * 1e6:.1f} us bare; target {TARGETS[name]}")
    for variant in list(ratios)[1:]:
        print(f"  {variant:20} {summary(ratios[variant])}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TARGETS), metavar="|".join(TARGETS))
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--bursts", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=0.2)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if not shutil.which("nvidia-smi") or not shutil.which("nvcc"):
        print("skipped: these need a GPU and nvcc")
        return
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", ".1")  # several run side by side
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            measure(name, options, folder)


if __name__ == "__main__":
    main()
