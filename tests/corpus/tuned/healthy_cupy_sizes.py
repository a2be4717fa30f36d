# needs: gpu cupy
# expect: healthy
# also: gpu-starved
"""The pool grows until it has seen every size."""

import random
import time

import cupy

random.seed(1)
field = cupy.ones(128 << 20, dtype=cupy.float32)
(field * 2).sum().get()
start = time.monotonic()
while time.monotonic() - start < 4:
    (field[: random.randint(1, 24) << 22] * 2).sum().get()
