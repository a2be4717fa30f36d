import multiprocessing
import sys

from steps import steps


def work():
    seen = []
    for step in steps():
        seen.append(bytes([step]) * 200_000)  # CAUSE


if __name__ == "__main__":
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
