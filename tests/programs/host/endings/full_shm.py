"""A worker writes to a segment that /dev/shm has no room for, and gets a bus error."""

import multiprocessing
import sys
from multiprocessing import shared_memory


def fill():
    segment = shared_memory.SharedMemory(create=True, size=32_000_000)  # CAUSE
    segment.buf[:32_000_000] = b"x" * 32_000_000


worker = multiprocessing.get_context("fork").Process(target=fill)
worker.start()
worker.join()
sys.exit(worker.exitcode != 0)
