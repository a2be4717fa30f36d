# needs: numpy
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bdetections\b|\bsnippet\b
# why: Each detection stores a 256-sample slice that is a view, so the whole decoded recording stays alive behind it.
import time
from dataclasses import dataclass

import numpy as np


@dataclass
class Detection:
    recording: int
    offset: int
    snippet: np.ndarray


class Archive:
    def __init__(self):
        self.rng = np.random.default_rng(1)
        self.ambience = self.rng.standard_normal(40_000_000, dtype=np.float32)

    def decode(self, length=900_000):
        at = self.rng.integers(len(self.ambience) - length)
        return self.ambience[at : at + length] * np.float32(0.2)  # CAUSE


class Survey:
    def __init__(self):
        self.detections = []
        self.band_energy = []

    def scan(self, number, wave):
        power = np.abs(np.fft.rfft(wave.reshape(-1, 1000))) ** 2
        self.band_energy.append(power.mean(0))
        offset = int(power[:, 40:200].sum(1).argmax()) * 1000
        self.detections.append(Detection(number, offset, wave[offset : offset + 256]))  # CAUSE

    def loudest(self):
        return max(float(np.abs(d.snippet).max()) for d in self.detections)


def main():
    archive, survey = Archive(), Survey()
    start, number = time.monotonic(), 0
    while time.monotonic() - start < 12:
        survey.scan(number, archive.decode())
        number += 1
        time.sleep(max(0, start + number / 16 - time.monotonic()))
    print("recordings", number, "peak", round(survey.loudest(), 3))


if __name__ == "__main__":
    main()
