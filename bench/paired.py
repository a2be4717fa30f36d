"""Times variants of one program against each other, in interleaved bursts.

All processes are started together and then take turns. Those that wait are stopped, supervisor and all, so that their
sampling cannot slow the one being timed. One process can be faster than its twin for its whole life, so the interval
comes from several rounds of fresh processes, not from the bursts within a round.
"""

import contextlib
import math
import os
import random
import select
import signal
import statistics
import subprocess
import time
from pathlib import Path

START_SECONDS = 45
WARM_UP_SECONDS = 5  # a job's first seconds cost more, while its symbols and its variables are read
STUDENT_95 = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26]


def summary(ratios):
    """The geometric mean, with its 95% interval where there is more than one ratio."""
    logs = [math.log(ratio) for ratio in ratios]
    mean = statistics.fmean(logs)
    if len(logs) < 2:
        return f"{math.exp(mean):.3f} (one round)"
    factor = STUDENT_95[min(len(logs) - 2, len(STUDENT_95) - 1)]
    half = factor * statistics.stdev(logs) / math.sqrt(len(logs))
    return f"{math.exp(mean):.3f} ({math.exp(mean - half):.3f} to {math.exp(mean + half):.3f})"


def is_witness(pid):
    """gpuwhy's helper that tells whom a signal was meant for. Stopped, it would stop the job too."""
    return Path(f"/proc/{pid}/comm").read_text() == "signal-witness\n"


class Variant:
    def __init__(self, command):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            start_new_session=True,
        )  # fmt: skip

    def signal(self, number):
        """Not by group: gpuwhy passes that on a moment late, and a burst that follows a rest runs slower."""
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                if os.getsid(int(pid)) == self.process.pid and (number == signal.SIGKILL or not is_witness(pid)):
                    os.kill(int(pid), number)

    def ask(self, seconds):
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{seconds}\n".encode())

    def answer(self, patience):
        """Seconds per unit of work; None if the variant does not work on this machine."""
        while select.select([self.process.stdout], [], [], patience)[0] and (line := self.process.stdout.readline()):
            if line.startswith(b"burst "):
                self.signal(signal.SIGSTOP)
                return float(line.split()[1])
        self.signal(signal.SIGKILL)
        return None


def play_round(variants, bursts, seconds):
    """Gives each variant's median time over that of "bare", and bare's median time."""
    times = {name: [] for name in variants}
    for _ in range(bursts):
        for name in random.sample(list(variants), len(variants)):
            variants[name].ask(seconds)
            times[name].append(variants[name].answer(10))
    bare = times.get("bare", [None])
    if not all(bare):
        raise SystemExit("the bare program does not run")
    ratios = {name: statistics.median(t / b for t, b in zip(own, bare)) for name, own in times.items() if all(own)}
    return ratios, statistics.median(bare)


def play_rounds(rounds, bursts, seconds):
    """Plays a round for each dictionary of commands. They start and warm up at once, which takes longer than timing."""
    started = [{name: Variant(command) for name, command in commands.items()} for commands in rounds]
    everyone = [variant for variants in started for variant in variants.values()]
    try:
        ready = everyone
        for length in (0.01, WARM_UP_SECONDS):
            for variant in ready:
                variant.ask(length)
            deadline = time.monotonic() + START_SECONDS
            ready = [variant for variant in ready if variant.answer(max(deadline - time.monotonic(), 1))]
        return [
            play_round({name: variant for name, variant in variants.items() if variant in ready}, bursts, seconds)
            for variants in started
        ]
    finally:
        for variant in everyone:
            variant.signal(signal.SIGKILL)
        for variant in everyone:
            variant.process.wait()
