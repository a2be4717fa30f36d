# expect: host-leak/native-heap
# why: Each pool worker memoises spectrograms by a clip number that never repeats.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import multiprocessing
import time
from functools import cache

import numpy as np

CLIPS = 900


@cache
def spectrogram(clip):
    audio = np.random.default_rng(clip).normal(size=(256, 510))
    spectrum = np.fft.rfft(audio, axis=1)
    return np.abs(spectrum)  # CAUSE


def loudness(clip):
    time.sleep(0.04)
    return float(spectrogram(clip).mean())


def main():
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        total = sum(pool.imap_unordered(loudness, range(CLIPS), chunksize=5))
        pool.close()
        pool.join()
    print(f"mean loudness {total / CLIPS:.3f}")


if __name__ == "__main__":
    main()
