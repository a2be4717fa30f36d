"""What the supervisor costs: start-up, each further process, CPU and memory."""

import argparse
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GPUWHY = os.environ.get("GPUWHY", str(Path(__file__).resolve().parent.parent / "build" / "gpuwhy"))

# Workers that wake, allocate and sleep, with a few idle threads each, as data loaders and actors do.
# They get nowhere, so the stall that gpuwhy sees in them is suppressed.
WORKERS = """
import collections, multiprocessing, sys, threading, time
def work():
    for _ in range(3):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    recent = collections.deque(maxlen=8)
    while True:
        recent.append(bytearray(300_000))
        sum(range(20_000))
        time.sleep(0.05)
for _ in range(int(sys.argv[1]) - 1):
    multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
print("ready", flush=True)
work()
"""
HOLDS_OBJECTS = """
kept = [bytearray(1000) for _ in range(500_000)]
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmRSS")))
"""


def watched(folder, *command):
    return [GPUWHY, "run", "-q", "--suppress", "stalled", "--force", "-o", f"{folder}/run.gpuwhy", "--", *command]


def added_seconds(folder, command, pairs):
    """The quartiles of the time that gpuwhy adds, over pairs run in random order."""
    differences = []
    for _ in range(pairs):
        difference = 0
        for sign, variant in random.sample([(-1, command), (1, watched(folder, *command))], 2):
            start = time.perf_counter()
            subprocess.run(variant, check=True)
            difference += sign * (time.perf_counter() - start)
        differences.append(difference)
    return statistics.quantiles(differences, n=4)


def milliseconds(quartiles, share=1):
    low, middle, high = (1000 * seconds / share for seconds in quartiles)
    return f"{middle:.2f} ms (quartiles {low:.2f} to {high:.2f})"


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def watching(folder, processes, warm_up, seconds):
    """The supervisor's share of a core once its start-up credit is spent, and its peak resident megabytes."""
    command = watched(folder, sys.executable, "-c", WORKERS, str(processes))
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as supervisor:
        try:
            supervisor.stdout.readline()
            time.sleep(warm_up)
            before = cpu_seconds(supervisor.pid)
            time.sleep(seconds)
            share = (cpu_seconds(supervisor.pid) - before) / seconds
            status = Path(f"/proc/{supervisor.pid}/status").read_text()
        finally:
            os.killpg(supervisor.pid, signal.SIGKILL)
    return share, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-up", type=float, default=150)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--processes", type=int, nargs="*", default=[64])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("gpuwhy run -- true (target 50 ms):", milliseconds(added_seconds(folder, ["true"], 30)))
        storm = ["sh", "-c", "for i in $(seq 1000); do /bin/true; done"]
        print("each further process (target 1 ms):", milliseconds(added_seconds(folder, storm, 7), 1000))
        command = [sys.executable, "-c", HOLDS_OBJECTS]
        bare, hooked = (int(subprocess.check_output(variant)) for variant in (command, watched(folder, *command)))
        added = (hooked - bare) * 1024 / 1e6
        print(f"memory added to a process of {bare * 1024 / 1e6:.0f} MB (target 8 MB): {added:.1f} MB")
        for processes in options.processes:
            share, megabytes = watching(folder, processes, options.warm_up, options.seconds)
            print(
                f"watching {processes} processes (target for 64: 2%, 64 MB): {share:.2%} of a core, {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
