import multiprocessing

from steps import steps

records = [bytes([i % 251]) * 600 for i in range(100_000)]  # CAUSE


def read():
    for step in steps():
        sum(len(record) for record in records[step * 400 : (step + 1) * 400])


workers = [multiprocessing.get_context("fork").Process(target=read) for _ in range(3)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
