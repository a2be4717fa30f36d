"""What the supervisor costs a GPU job from outside, by polling NVML and by reading its threads.

One process is timed with its supervisor running and stopped in turn, so no difference between processes blurs it.
"""

import argparse
import os
import signal
import statistics
import tempfile
from pathlib import Path

from gpu_cost import GPUWHY, program
from paired import START_SECONDS, Variant, summary

BATCHES = 8


def without_nvml(folder, job):
    """The supervisor finds an empty file in NVML's place, and the job finds the real one."""
    (Path(folder) / "libnvidia-ml.so.1").touch()
    own = os.environ.get("LD_LIBRARY_PATH", "")
    return ["env", f"LD_LIBRARY_PATH={folder}"], ["env", f"LD_LIBRARY_PATH={own}", *job]


def burst(variant, seconds, is_watched):
    variant.signal(signal.SIGCONT)
    if not is_watched:
        variant.process.send_signal(signal.SIGSTOP)
    variant.process.stdin.write(f"{seconds}\n".encode())
    return variant.answer(START_SECONDS)


def ratios(variant, pairs, seconds):
    """Medians of batches, as a single burst may be disturbed."""
    burst(variant, 3, True)
    each = []
    for pair in range(pairs):
        times = {is_watched: burst(variant, seconds, is_watched) for is_watched in (pair % 2 == 0, pair % 2 == 1)}
        each.append(times[True] / times[False])
    return [statistics.median(each[batch::BATCHES]) for batch in range(BATCHES)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["torch-small", "jax"])
    parser.add_argument("--pairs", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=0.1)
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", ".01")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            job = program(name, folder)
            for part, (before, command) in {"all": ([], job), "without NVML": without_nvml(folder, job)}.items():
                variant = Variant([*before, GPUWHY, "run", "--force", "-o", f"{folder}/a.gpuwhy", "--", *command])
                try:
                    print(f"{name}, {part}: {summary(ratios(variant, options.pairs, options.seconds))}", flush=True)
                finally:
                    variant.signal(signal.SIGKILL)


if __name__ == "__main__":
    main()
