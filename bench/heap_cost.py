"""What reading a Python process's variables costs the supervisor: for one read, and over a long leak."""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from supervisor_cost import watched

# Records of an instance, a dict, a list, a string and a float, in an order unlike that of their addresses.
JOB = """
import gc, os, random, sys, time
class Record:
    def __init__(self, number):
        self.name, self.fields = f"record {number}", {"scores": [number + 0.5]}
gc.disable()
records = [Record(number) for number in range(int(sys.argv[1]) // 5)]
random.shuffle(records)
time.sleep(2)
kept, end = [], time.monotonic() + float(sys.argv[2])
while time.monotonic() < end:
    kept.append(bytearray(60_000))
    time.sleep(0.03)
print(next(line.split()[1] for line in open(f"/proc/{os.getppid()}/status") if line.startswith("VmHWM")))
"""
SERIES = "SELECT time, value FROM sample JOIN series ON series.id = series WHERE metric = ? ORDER BY time"


def measure(folder, objects, seconds):
    """The supervisor's peak megabytes, the most objects of a read, and the CPU seconds so far after each read."""
    output = subprocess.check_output(
        watched(folder, sys.executable, "-c", JOB, str(objects), str(seconds)), stderr=subprocess.DEVNULL
    )
    with closing(sqlite3.connect(Path(folder) / "run.gpuwhy")) as database:
        visited, spent = (database.execute(SERIES, [name]).fetchall() for name in ("heap.objects", "heap.cpu_seconds"))
    return int(output) * 1024 / 1e6, max(count for _, count in visited), spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", type=float, default=900, help="the seconds of the long run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for objects, target in ((500_000, "1 s and 100 MB"), (5_000_000, "ten times that")):
            megabytes, visited, spent = measure(folder, objects, 20 + objects / 100_000)
            each = max(after[1] - before[1] for before, after in zip([(0, 0), *spent], spent))
            print(f"{visited:,.0f} objects (target {target}): {each:.2f} s for the slowest read, {megabytes:.0f} MB")
        if options.long:
            _, _, spent = measure(folder, 500_000, options.long)
            share = spent[-1][1] / options.long
            print(f"a leak of {options.long:.0f} s (target 1%): {len(spent)} reads, {share:.2%} of a core")


if __name__ == "__main__":
    main()
