# needs: numpy
# expect: healthy
# also: gpu-unused gpu-starved
# why: Nothing is wrong: the decoder runs ahead of the consumer into a queue limited to 1000 frames (1.6 GB), where it
# why: would block.
import queue
import threading
import time

import numpy as np


class Prefetcher:
    def __init__(self, depth):
        self.ready = queue.Queue(maxsize=depth)
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.decode, daemon=True)
        self.thread.start()

    def decode(self):
        rng, number = np.random.default_rng(0), 0
        while not self.stopping.wait(0.018):
            pixels = rng.integers(0, 256, (540, 960, 3), dtype=np.uint8)
            self.ready.put({"number": number, "pixels": pixels})
            number += 1

    def close(self):
        self.stopping.set()
        self.thread.join(1)


class MotionDetector:
    def __init__(self):
        self.background = np.zeros((540, 960), dtype=np.float32)

    def score(self, pixels):
        change = pixels.mean(2, dtype=np.float32) - self.background
        self.background += 0.05 * change
        return float(np.abs(change).mean())


def main():
    source, detector = Prefetcher(1000), MotionDetector()
    start, frames = time.monotonic(), 0
    while time.monotonic() - start < 12:
        motion = detector.score(source.ready.get()["pixels"])
        frames += 1
        time.sleep(max(0, start + frames / 15 - time.monotonic()))
    source.close()
    print("frames", frames, "motion", round(motion, 2))


if __name__ == "__main__":
    main()
