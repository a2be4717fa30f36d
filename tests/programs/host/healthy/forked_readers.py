"""Workers read one large buffer that they share, and copy none of it."""

import multiprocessing

from steps import steps

data = b"x" * 100_000_000


def read():
    for step in steps():
        data.count(b"y", step * 400_000, (step + 1) * 400_000)


workers = [multiprocessing.get_context("fork").Process(target=read) for _ in range(3)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
