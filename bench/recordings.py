"""Measures long, large and many recordings: python3 bench/recordings.py [month] [rate] [tenfold] [many] [mismatch]"""

import json
import lzma
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
DAY = 86400


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: bytes

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB resident"


def cost_of(*command):
    start = time.monotonic()
    with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"{command[0]} failed")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output)


class Bench:
    def __init__(self, scratch):
        self.scratch = Path(scratch)
        self.simulator = self.scratch / "simulate"
        compiler = ["cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-I", ROOT / "src", "-o", self.simulator]
        subprocess.run([*compiler, ROOT / "bench/simulate.c", BUILD / "libcore.a", "-lsqlite3", "-lm"], check=True)

    def measure(self, title, *, recordings=1, seconds, ticks, processes, sites, busy_sites):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        writing = cost_of(self.simulator, folder, recordings, seconds, ticks, processes, sites, busy_sites)
        files = list(folder.iterdir())
        target = folder if recordings > 1 else files[0]
        reports = [cost_of(BUILD / "gpuwhy", "report", "--format", "json", target) for _ in range(3)]
        report = sorted(reports, key=lambda cost: cost.seconds)[1]
        alarms = [
            f"{finding['id']}/{finding['cause']}" + (f" in rank {finding['ranks']}" if finding["ranks"] else "")
            for finding in json.loads(report.output)["findings"]
            if finding["severity"] != "note"
        ]
        print(title)
        print(f"  size:    {sum(file.stat().st_size for file in files) / 1e6:.1f} MB")
        print(f"  writing: {writing}")
        print(f"  report:  {report} (median of 3); found {', '.join(alarms) or 'nothing'}", flush=True)
        return writing

    def month(self):
        title = "30 days of 64 processes with 40 busy sites each, a tick every 2 hours"
        self.measure(title, seconds=30 * DAY, ticks=30 * 12, processes=64, sites=40, busy_sites=40)

    def rate(self):
        title = "10 min of 64 processes with 25 changing series each, 2 ticks a second"
        writing = self.measure(title, seconds=600, ticks=1200, processes=64, sites=0, busy_sites=0)
        print(f"  the writer and the live model take {writing.cpu_seconds / 600:.1%} of a core")

    def tenfold(self):
        for processes, sites in (6, 40), (60, 40), (6, 400):
            title = f"1 hour of {processes} processes with {sites} busy sites each"
            self.measure(title, seconds=3600, ticks=360, processes=processes, sites=sites, busy_sites=sites)

    def many(self):
        title = "1,024 recordings of 2 min, each of 1 process with 40 sites, 10 of them busy"
        self.measure(title, recordings=1024, seconds=120, ticks=240, processes=1, sites=40, busy_sites=10)

    def mismatch(self):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        real = lzma.decompress((ROOT / "tests/fixtures/nccl/slow_kernel_0.gpuwhy.xz").read_bytes())
        for rank in range(1024):
            path = folder / f"rank{rank}.gpuwhy"
            path.write_bytes(real)
            make_rank(path, rank, 1024, last_items=1 if rank == 700 else 262656)
        reports = [cost_of(BUILD / "gpuwhy", "report", "--format", "json", folder) for _ in range(3)]
        report = sorted(reports, key=lambda cost: cost.seconds)[1]
        print("1,024 copies of a rank that hung on an H100, with 256 collectives each, of which one differs")
        print(f"  size:    {sum(file.stat().st_size for file in folder.iterdir()) / 1e6:.1f} MB")
        print(f"  report:  {report} (median of 3); {json.loads(report.output)['findings'][0]['summary']}")


def make_rank(path, rank, size, last_items):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.executemany("UPDATE fact SET value = ? WHERE key = ?", [(rank, "run.rank"), (size, "run.world_size")])
        database.execute("UPDATE event SET target = ?, bytes = ?, code = 256 WHERE kind = 'communicator'", (rank, size))
        columns = "process, device, stack, time, kind, name, text, target"
        call = database.execute(f"SELECT {columns} FROM event WHERE kind = 'collective' ORDER BY -code").fetchone()
        database.execute("DELETE FROM event WHERE kind = 'collective'")
        database.executemany(
            f"INSERT INTO event ({columns}, code, bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*call, number, last_items if number == 256 else 262656) for number in range(1, 257)],
        )


def main():
    with tempfile.TemporaryDirectory(prefix="gpuwhy-bench-") as scratch:
        bench = Bench(scratch)
        parts = {part.__name__: part for part in (bench.month, bench.rate, bench.tenfold, bench.many, bench.mismatch)}
        for name in sys.argv[1:] or parts:
            if name not in parts:
                sys.exit(__doc__)
            parts[name]()


if __name__ == "__main__":
    main()
