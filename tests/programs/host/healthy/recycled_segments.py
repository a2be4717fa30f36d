"""A segment for each batch, unlinked a few batches later."""

import collections
from multiprocessing import shared_memory

from steps import steps

in_flight = collections.deque()
for step in steps():
    in_flight.append(shared_memory.SharedMemory(create=True, size=1_000_000))
    in_flight[-1].buf[:1_000_000] = bytes([step]) * 1_000_000
    while len(in_flight) > (8 if step < 249 else 0):
        in_flight.popleft().unlink()
