# needs: numpy
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: finalize\b.*_registry|weakref\.finalize
# why: Each block store gives weakref.finalize one of its own bound methods, so the finalizer registry keeps every
# why: store and its array.
import time
import weakref

import numpy as np


class BlockStore:
    def __init__(self, shape):
        self.data = np.empty(shape, dtype=np.float32)  # CAUSE
        self.open = True
        weakref.finalize(self, self.close)  # CAUSE

    def write(self, row, values):
        self.data[row] = values  # CAUSE

    def close(self):
        self.open = False


class Pipeline:
    def __init__(self):
        self.rng = np.random.default_rng(2)
        self.flats = self.rng.random((400, 256, 256), dtype=np.float32) + 1
        self.contrast = []

    def normalise(self, angles):
        store = BlockStore((angles, 256, 256))  # CAUSE
        for row in range(angles):
            counts = self.rng.random((256, 256), dtype=np.float32) + 0.1
            store.write(row, -np.log(counts / self.flats[self.rng.integers(400)]))
        return store

    def process(self):
        store = self.normalise(12)
        ramp = np.linspace(0, 1, 129, dtype=np.float32)
        filtered = np.fft.irfft(np.fft.rfft(store.data) * ramp)
        self.contrast.append(float(filtered.std()))


def main():
    pipeline = Pipeline()
    start, blocks = time.monotonic(), 0
    while time.monotonic() - start < 12:
        pipeline.process()
        blocks += 1
        time.sleep(max(0, start + blocks / 15 - time.monotonic()))
    print("blocks", blocks, "contrast", round(np.mean(pipeline.contrast), 4))


if __name__ == "__main__":
    main()
