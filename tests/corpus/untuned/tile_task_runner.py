# needs: numpy
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \boutcomes\b|\.error\b|__traceback__
# why: A failed task's outcome stores the exception, whose traceback keeps the failed call's frames and their large
# why: arrays.
import time

import numpy as np


class CloudyTile(ValueError):
    pass


class Outcome:
    __slots__ = ("value", "error")

    def __init__(self):
        self.value = self.error = None


class Runner:
    def __init__(self):
        self.outcomes = {}

    def submit(self, name, fn, *args):
        outcome = self.outcomes[name] = Outcome()
        try:
            outcome.value = fn(*args)
        except ValueError as exc:
            outcome.error = exc  # CAUSE

    def failures(self):
        return sum(o.error is not None for o in self.outcomes.values())


def read_bands(number):
    return np.random.default_rng(number).random((4, 512, 512), dtype=np.float32)  # CAUSE


def vegetation(number, basemap):
    bands = read_bands(number)  # CAUSE
    index = (bands[3] - bands[2]) / (bands[3] + bands[2] + 1e-6)  # CAUSE
    if number % 4 == 1:
        raise CloudyTile(f"tile {number} is covered by cloud")
    return float(np.median(index - basemap[number % len(basemap)]))


def main():
    basemap = np.random.default_rng(0).random((128, 512, 512), dtype=np.float32)
    runner = Runner()
    start, number = time.monotonic(), 0
    while time.monotonic() - start < 12:
        runner.submit(f"tile-{number}", vegetation, number, basemap)
        number += 1
        time.sleep(max(0, start + number / 40 - time.monotonic()))
    print("tiles", number, "skipped", runner.failures())


if __name__ == "__main__":
    main()
