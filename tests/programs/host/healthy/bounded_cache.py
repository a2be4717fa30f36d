"""A cache over a fixed set of keys grows ever more slowly."""

import functools
import random

from steps import steps


@functools.lru_cache(maxsize=None)
def load(key):
    return bytes([key % 251]) * 100_000


for _ in steps():
    for _ in range(10):
        load(random.randrange(1000))
