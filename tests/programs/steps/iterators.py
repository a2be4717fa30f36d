"""`for` loops that call no framework, each with a mark on its first line."""

import contextlib
import itertools
import time


def work():
    time.sleep(0.004)


def main():
    with contextlib.nullcontext():
        for _ in range(5, 305):  # counted
            work()
    for _ in enumerate(list(range(290))):  # numbered
        work()
    for _ in list(range(280)):  # listed
        work()
    for turn in range(10**9):  # broken
        if turn == 400:
            break
        work()
    for turn in itertools.count():  # endless
        if turn == 450:
            break
        work()


main()
