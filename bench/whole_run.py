"""whole_run.py PAIRS COMMAND...: wall time under gpuwhy over wall time bare, start-up and verdict included."""

import statistics
import subprocess
import sys
import tempfile
import time

from gpu_cost import GPUWHY
from paired import summary


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    pairs, bare = int(sys.argv[1]), sys.argv[2:]
    ratios, bare_times = [], []
    with tempfile.TemporaryDirectory() as folder:
        commands = {"bare": bare, "watched": [GPUWHY, "run", "--force", "-o", f"{folder}/a.gpuwhy", "--", *bare]}
        seconds(bare)  # The first run fills the caches of files, bytecode and kernels.
        for pair in range(pairs):
            times = {name: seconds(commands[name]) for name in sorted(commands, reverse=pair % 2 == 1)}
            ratios.append(times["watched"] / times["bare"])
            bare_times.append(times["bare"])
            print(f"{times['bare']:.2f} s bare, {times['watched']:.2f} s watched", flush=True)
    print(f"{' '.join(bare)}: {statistics.median(bare_times):.1f} s bare; {summary(ratios)}")


if __name__ == "__main__":
    main()
