"""Each worker grows until it is replaced."""

import multiprocessing

from steps import steps


def epoch():
    return len([bytes([step]) * 400_000 for step in steps(3.6)])


for _ in range(2):
    worker = multiprocessing.get_context("fork").Process(target=epoch)
    worker.start()
    worker.join()
