# expect: healthy
# why: The replay ring is allocated once, and resident memory rises only as its pages are first written.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import time

import numpy as np

STEPS, ENVS, CAPACITY, PIXELS = 1800, 8, 12_000, 4 * 84 * 84


def main():
    rng = np.random.default_rng(0)
    frames = np.zeros((CAPACITY, PIXELS), np.uint8)
    rewards = np.zeros(CAPACITY, np.float32)
    weights = np.zeros(PIXELS, np.float32)
    for step in range(STEPS):
        slot = step * ENVS % CAPACITY
        frames[slot : slot + ENVS] = rng.integers(256, size=(ENVS, PIXELS), dtype=np.uint8)
        rewards[slot : slot + ENVS] = frames[slot : slot + ENVS, 0] / 255
        picks = rng.integers(min((step + 1) * ENVS, CAPACITY), size=16)
        x = frames[picks].astype(np.float32) / 255 - 0.5
        error = x @ weights - rewards[picks]
        weights -= 1e-5 * (error @ x)
        time.sleep(0.009)
    print(f"error {np.square(error).mean():.4f}")
    print(f"truth steps={STEPS}")


if __name__ == "__main__":
    main()
