# expect: healthy
# why: Each search trial builds an ensemble that it needs whole, and its worker exits when the trial is scored.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import multiprocessing
import time

import numpy as np

TRIALS, MEMBERS = 10, 70


def trial(seed):
    rng = np.random.default_rng(seed)
    ensemble = []
    for _ in range(MEMBERS):
        ensemble.append(rng.standard_normal((512, 1024), dtype=np.float32))
        time.sleep(0.04)
    x = rng.standard_normal((16, 512), dtype=np.float32)
    return float(np.median([np.tanh(x @ member) for member in ensemble], axis=0).std()), seed


def main():
    with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
        print("best trial", min(pool.imap_unordered(trial, range(TRIALS))))
        pool.close()
        pool.join()


if __name__ == "__main__":
    main()
