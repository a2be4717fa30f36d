# expect: host-leak/native-heap
# why: After a large legitimate load, the convergence check keeps every assignment though it compares only two.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import time

import numpy as np

SHARDS, ROWS, STEPS = 40, 50_000, 500


def load(rng):
    shards = []
    for _ in range(SHARDS):
        shards.append(rng.standard_normal((ROWS, 48), dtype=np.float32))
        time.sleep(0.08)
    return shards


def assign(points, centres):
    scores = points @ centres.T - 0.5 * np.square(centres).sum(1)
    return scores.argmax(1)  # CAUSE


def main():
    shards = load(np.random.default_rng(0))
    centres = shards[0][:8].copy()
    assignments, moved = [], 1.0
    for step in range(STEPS):
        points = shards[step % SHARDS]
        labels = assign(points, centres)
        assignments.append(labels)
        for k in range(len(centres)):
            centres[k] += 0.1 * (points[labels == k][:500].mean(0) - centres[k])
        if step >= SHARDS:
            moved = float((labels != assignments[-1 - SHARDS]).mean())
        time.sleep(0.02)
    print(f"moved {moved:.4f}")
    print(f"truth steps={STEPS}")
    print(f"truth bytes_per_step={ROWS * 8}")


if __name__ == "__main__":
    main()
