# needs: gpu cupy
# expect: gpu-leak/pool
# also: gpu-starved
"""Arrays are kept in a pool whose inside cannot be seen."""

import time

import cupy

field = cupy.ones((1024, 1024), dtype=cupy.float32)
snapshots = [field * 2]
for _ in range(300):
    snapshots.append(field * 2)  # CAUSE
    time.sleep(0.01)
