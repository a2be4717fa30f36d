"""One worker faults. Its peer aborts on losing it, and the launcher ends the third."""

import ctypes
import multiprocessing
import os
import sys
import time


def faulty(link):
    print(os.getpid(), flush=True)
    time.sleep(0.5)
    ctypes.string_at(8)  # CAUSE


def peer(link):
    try:
        link.recv()
    except EOFError:
        os.abort()


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    workers = [context.Process(target=f, args=(a,)) for f, a in [(peer, near), (time.sleep, 60), (faulty, far)]]
    for worker in workers:
        worker.start()
    far.close()
    workers[0].join()
    workers[1].kill()
    sys.exit(1)
