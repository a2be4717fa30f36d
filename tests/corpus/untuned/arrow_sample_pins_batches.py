# expect: host-leak/native-heap host-leak/mapping
# why: A five-row preview of every batch is a zero-copy slice, which keeps the batch's whole column alive.
# needs: numpy pyarrow
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

STEPS, ROWS = 550, 100_000


def normalise(column):
    centred = pc.subtract(column, pc.mean(column))
    return pc.divide(centred, pc.stddev(column))  # CAUSE


def main():
    pa.set_cpu_count(1)
    rng = np.random.default_rng(0)
    previews, outliers = {}, 0
    for part in range(STEPS):
        scores = normalise(pa.array(rng.gamma(2.0, size=ROWS)))
        outliers += pc.sum(pc.greater(scores, 4.0)).as_py()
        previews[f"part-{part:05d}"] = scores.slice(0, 5)
        time.sleep(0.03)
    print(f"{outliers} outliers in {len(previews)} parts")
    print(f"truth steps={STEPS}")
    print(f"truth bytes_per_step={ROWS * 8}")


if __name__ == "__main__":
    main()
