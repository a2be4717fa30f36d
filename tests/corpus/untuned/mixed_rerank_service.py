# needs: numpy
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bseen\b|\bis_repeat\b
# why: The shard cache is bounded and merely filling, but the duplicate check keeps the full bytes of every query in a
# why: default-argument set.
import functools
import time

import numpy as np


@functools.lru_cache(maxsize=1500)
def load_shard(number):
    return np.random.default_rng(number).standard_normal((2560, 128), dtype=np.float32)


def is_repeat(query, seen=set()):
    key = query.tobytes()  # CAUSE
    if key in seen:
        return True
    seen.add(key)  # CAUSE
    return False


class Reranker:
    def __init__(self):
        rng = np.random.default_rng(5)
        self.priors = rng.random((10_000, 2560), dtype=np.float32)
        self.repeats = 0

    def rank(self, shard, query):
        self.repeats += is_repeat(query)
        scores = load_shard(shard) @ query.mean(0) + self.priors[shard]
        return np.argsort(scores)[-10:]


def main():
    service, rng = Reranker(), np.random.default_rng(6)
    start, rounds = time.monotonic(), 0
    while time.monotonic() - start < 12:
        shard = int(rng.integers(10_000))
        for _ in range(8):
            best = service.rank(shard, rng.standard_normal((128, 128), dtype=np.float32))
        rounds += 1
        time.sleep(max(0, start + rounds / 45 - time.monotonic()))
    print("queries", rounds * 8, "repeats", service.repeats, "best", int(best[-1]))


if __name__ == "__main__":
    main()
