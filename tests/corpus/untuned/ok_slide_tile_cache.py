# needs: numpy
# expect: healthy
# also: gpu-unused gpu-starved
# why: Nothing is wrong: a per-reader lru_cache of 2048 decoded tiles (1.6 GB when full) is still warming up.
import functools
import time

import numpy as np


class SlideReader:
    def __init__(self, cached_tiles):
        self.stain = np.array([0.65, 0.70, 0.29], dtype=np.float32)
        self.tile = functools.lru_cache(maxsize=cached_tiles)(self._decode)

    def _decode(self, row, col):
        return np.random.default_rng((row, col)).random((256, 256, 3), dtype=np.float32)


class Viewer:
    def __init__(self, reader):
        self.reader = reader
        self.overview = np.ones((4096, 4096), dtype=np.float32)

    def inspect(self, row, col):
        tiles = [self.reader.tile(row, col + d) for d in range(3)]
        density = -np.log(np.concatenate(tiles, axis=1) + 1e-3) @ self.reader.stain
        self.overview[row, col] = density.mean()


def main():
    viewer = Viewer(SlideReader(2048))
    start, steps = time.monotonic(), 0
    while time.monotonic() - start < 12:
        viewer.inspect(*divmod(steps, 200))
        steps += 1
        time.sleep(max(0, start + steps / 55 - time.monotonic()))
    print("positions", steps, "hits", viewer.reader.tile.cache_info().hits)


if __name__ == "__main__":
    main()
