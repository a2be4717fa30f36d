"""What `gpuwhy top` costs in a terminal: on a small job that runs, and on a large recording that is unfinished."""

import argparse
import os
import pty
import signal
import sqlite3
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from recordings import DAY, Bench
from supervisor_cost import GPUWHY, WORKERS, cpu_seconds, watched


def drain(terminal):
    with suppress(OSError):
        while os.read(terminal, 65536):
            pass


def measure(title, arguments, seconds):
    """The first picture is paid for once, so it is told apart from the share of a core after it."""
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (24, 80))
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([GPUWHY, "top", *arguments], stdin=inner, stdout=inner, env=environment) as top:
        os.close(inner)
        os.read(outer, 1)
        threading.Thread(target=drain, args=[outer], daemon=True).start()
        first = cpu_seconds(top.pid)
        time.sleep(seconds)
        share = (cpu_seconds(top.pid) - first) / seconds
        megabytes = int(Path(f"/proc/{top.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        top.terminate()
    print(f"{title} (target 2%): {share:.2%} of a core after {first:.2f} s of CPU to start, {megabytes:.0f} MB")


def small_job(folder, seconds):
    command = watched(folder, sys.executable, "-c", WORKERS, "4")
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as supervisor:
        try:
            supervisor.stdout.readline()
            measure("a running job of 4 processes", [], seconds)
        finally:
            os.killpg(supervisor.pid, signal.SIGKILL)


def large_recording(folder, seconds):
    subprocess.run([Bench(folder).simulator, folder, *map(str, [1, 30 * DAY, 30 * 12, 64, 40, 40])], check=True)
    path = Path(folder) / "rank0.gpuwhy"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM fact WHERE key = 'run.finished'")
        database.execute("UPDATE process SET ended = NULL, exit_code = -1")
    measure(f"30 days of 64 processes, {path.stat().st_size / 1e6:.0f} MB and unfinished", [path], seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for the small job")
    parser.add_argument("--large-seconds", type=float, default=600, help="should span several reads of the whole file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small_job(folder, options.seconds)
        large_recording(folder, options.large_seconds)


if __name__ == "__main__":
    main()
