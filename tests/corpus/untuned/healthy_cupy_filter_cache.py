# expect: healthy
# why: Filters are cached by scale, and there are only 64 scales, so the cache warms up ever more slowly and stops.
# needs: gpu cupy
import random
import time
from functools import cache

import cupy as cp

STEPS, SIDE = 500, 1024


@cache
def window(scale):
    axis = cp.arange(SIDE, dtype=cp.float32) - SIDE / 2
    return cp.exp(-(axis[:, None] ** 2 + axis[None, :] ** 2) / (2.0 * (scale + 8) ** 2))


def main():
    rng = random.Random(1)
    total = 0.0
    for _ in range(STEPS):
        image = cp.full((SIDE, SIDE), rng.random(), dtype=cp.float32)
        total += float((image * window(rng.randrange(64))).sum())
        time.sleep(0.03)
    print(f"response {total:.1f}", window.cache_info())
    print(f"truth steps={STEPS}")


if __name__ == "__main__":
    main()
