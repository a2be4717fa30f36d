"""Paces the programs by the clock, so that they take as long on a busy machine."""

import time


def steps(seconds=5.0, per_second=50):
    start = time.monotonic()
    for step in range(int(seconds * per_second)):
        time.sleep(max(start + step / per_second - time.monotonic(), 0))
        yield step
