# needs: gpu cupy
# expect: gpu-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bseparation\b
# why: A method is wrapped in an unlimited lru_cache, which lives on the class and so keeps every geometry object and
# why: its device grid.
import functools
import os
import time

import cupy as cp

SIDE = 1536
LAYERS = 2 if os.environ.get("DEVICE") == "cpu" else 32


class Geometry:
    def __init__(self, lon, lat):
        self.lon, self.lat = lon, lat

    @functools.lru_cache(maxsize=None)
    def separation(self):
        axis = cp.arange(SIDE, dtype=cp.float32) * (4.0 / SIDE) - 2.0
        return cp.hypot(axis[:, None] - self.lat, axis[None, :] - self.lon)


class Analysis:
    def __init__(self):
        cells = cp.arange(LAYERS * SIDE * SIDE, dtype=cp.float32)
        self.exposure = (cp.sin(cells) * 0.2 + 1.0).reshape(LAYERS, SIDE, SIDE)
        self.counts = cp.floor(self.exposure * 3.0)
        self.best_widths = []

    def cost(self, geometry, width):
        source = cp.exp(-cp.square(geometry.separation() / width))
        predicted = self.exposure * (source + 2.0)
        return float((predicted - self.counts * cp.log(predicted)).sum())

    def fit(self, number, budget):
        geometry = Geometry((number % 17) / 17, (number % 11) / 11)
        until, trials = time.monotonic() + budget, []
        while not trials or time.monotonic() < until:
            width = 0.1 + 0.02 * len(trials)
            trials.append((self.cost(geometry, width), width))
        self.best_widths.append(min(trials)[1])


def main():
    analysis = Analysis()
    analysis.fit(0, 0.0)
    end = time.monotonic() + 12
    while time.monotonic() < end:
        analysis.fit(len(analysis.best_widths), 0.1)
    print("observations", len(analysis.best_widths))


if __name__ == "__main__":
    main()
