# needs: numpy
# expect: healthy
# also: gpu-unused gpu-starved
# why: Nothing is wrong: forty rolling windows of small tick records are still filling towards their maxlen, about 1.5
# why: GB in all.
import time
from collections import defaultdict, deque

import numpy as np


class Window:
    def __init__(self, length=120_000):
        self.ticks = deque(maxlen=length)
        self.notional = 0.0

    def push(self, tick):
        if len(self.ticks) == self.ticks.maxlen:
            self.notional -= self.ticks[0]["price"] * self.ticks[0]["size"]
        self.ticks.append(tick)
        self.notional += tick["price"] * tick["size"]


class FeatureStore:
    def __init__(self):
        self.windows = defaultdict(Window)

    def ingest(self, symbol, prices, sizes):
        window = self.windows[symbol]
        for price, size in zip(prices.tolist(), sizes.tolist()):
            window.push({"at": time.time(), "price": price, "size": size})


def main():
    symbols = [f"SYM{n:02d}" for n in range(40)]
    store, rng = FeatureStore(), np.random.default_rng(4)
    start, rounds = time.monotonic(), 0
    while time.monotonic() - start < 12:
        for symbol in symbols:
            store.ingest(symbol, rng.normal(100, 1, 100), rng.integers(300, 5000, 100))
        rounds += 1
        time.sleep(max(0, start + rounds / 25 - time.monotonic()))
    print("ticks", rounds * 4000)


if __name__ == "__main__":
    main()
