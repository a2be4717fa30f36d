# needs: matplotlib numpy
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bGcf\b|\bfigs\b|_pylab_helpers|pyplot
# why: Every preview is drawn on a new pyplot figure that is never closed, so pyplot's figure registry keeps them all.
import io
import time

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
import numpy as np

plt.rcParams["figure.max_open_warning"] = 0


class Corpus:
    def __init__(self, clips, samples):
        self.rng = np.random.default_rng(0)
        self.audio = self.rng.standard_normal((clips, samples), dtype=np.float32)

    def draw(self):
        return self.audio[self.rng.integers(len(self.audio))]


def spectrogram(wave, size=512, hop=128):
    windows = np.lib.stride_tricks.sliding_window_view(wave, size)[::hop]
    return np.log1p(np.abs(np.fft.rfft(windows * np.hanning(size)))).T


class Reporter:
    def __init__(self):
        self.latest_png = b""
        self.sizes = []

    def preview(self, step, spec):
        fig, ax = plt.subplots(figsize=(12, 5), dpi=100)  # CAUSE
        ax.imshow(spec, origin="lower", aspect="auto")  # CAUSE
        ax.set_title(f"step {step}")
        out = io.BytesIO()
        fig.savefig(out, format="png", pil_kwargs={"compress_level": 1})  # CAUSE
        self.latest_png = out.getvalue()
        self.sizes.append(len(self.latest_png))


def main():
    corpus, reporter = Corpus(200, 160_000), Reporter()
    end, step = time.monotonic() + 12, 0
    while time.monotonic() < end:
        reporter.preview(step, spectrogram(corpus.draw()))
        step += 1
    print("previews", step)


if __name__ == "__main__":
    main()
