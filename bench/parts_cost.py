"""What each part of gpuwhy costs a job, from switching one more off at a time.

It times one process throughout, so no difference between processes blurs the result. The loader's binding of each call
to a hook stays, and so does one jump; gpu_cost.py, which compares with a bare process, counts those too.
"""

import argparse
import contextlib
import os
import random
import shlex
import signal
import statistics
import tempfile
import time

from gpu_cost import GPUWHY, program
from paired import START_SECONDS, Variant, summary
from switches import Switches

BATCHES = 8
SUPERVISOR = "the supervisor"


class WatchedJob(Variant):
    """The job and its supervisor are stopped apart."""

    def __init__(self, job, folder, warm_up):
        tells_pid = ["sh", "-c", 'echo $$; exec "$@"', "sh", *job]
        super().__init__([GPUWHY, "run", "--force", "-o", f"{folder}/a.gpuwhy", "--", *tells_pid])
        self.pid = int(self.process.stdout.readline())
        self.seconds_per_step(warm_up)
        self.switches = Switches(self.pid)

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def seconds_per_step(self, seconds):
        self.ask(seconds)
        return self.answer(START_SECONDS + seconds) or self.end("the program does not run")

    def burst(self, off, seconds):
        time.sleep(0.001)
        while not self.switches.is_safe():
            self.signal(signal.SIGCONT)
            self.signal(signal.SIGSTOP)
            time.sleep(0.001)
        self.switches.switch_off(off)
        self.process.send_signal(signal.SIGSTOP if SUPERVISOR in off else signal.SIGCONT)
        return self.seconds_per_step(seconds)

    def end(self, error=None):
        self.signal(signal.SIGKILL)
        super().signal(signal.SIGKILL)
        if error:
            raise SystemExit(error)


def ratio(slower, faster):
    """From the medians of batches, as a single burst may be disturbed."""
    each = [one / other for one, other in zip(slower, faster)]
    return summary([statistics.median(each[batch::BATCHES]) for batch in range(BATCHES)])


def measure(name, command, options, folder):
    job = WatchedJob(command, folder, options.warm_up)
    try:
        # The supervisor is last, so that it mostly runs on and its ticks fall anywhere in a burst.
        parts = [*job.switches.parts, SUPERVISOR]
        times = {count: [] for count in ([0, len(parts)] if options.whole else range(len(parts) + 1))}
        end = time.monotonic() + options.total
        while time.monotonic() < end or len(times[0]) < BATCHES:
            for count in random.sample(list(times), len(times)):
                times[count].append(job.burst(parts[:count], options.seconds))
    finally:
        job.end()
    print(f"{name}: {statistics.median(times[len(parts)]) * 1e6:.1f} us with every part off, {len(times[0])} rounds")
    for count, part in enumerate([] if options.whole else parts):
        print(f"  {part:20} {ratio(times[count], times[count + 1])}")
    print(f"  {'together':20} {ratio(times[0], times[len(parts)])}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["launches", "torch-small", "jax", "nccl"])
    parser.add_argument("--command", help="another program that runs bursts as gpu/steps.py does")
    parser.add_argument("--whole", action="store_true", help="compare only all on with all off")
    parser.add_argument("--total", type=float, default=60, help="seconds for each program")
    parser.add_argument("--seconds", type=float, default=0.005, help="of a burst; short ones share the machine's noise")
    parser.add_argument("--warm-up", type=float, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.command] if options.command else options.names:
            measure(name, shlex.split(name) if options.command else program(name, folder), options, folder)


if __name__ == "__main__":
    main()
