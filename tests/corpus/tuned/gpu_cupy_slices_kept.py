# expect: gpu-leak/pool
# also: gpu-starved
# why: each kept row is a view of the whole spectrum
# needs: gpu cupy
# kept-by: peaks
# fix: copy
import time

import cupy as cp

peaks, start = [], time.monotonic()
signal = cp.random.rand(1024, 1024, dtype=cp.float32)
while time.monotonic() - start < 8:
    spectrum = cp.abs(cp.fft.fft2(signal))  # CAUSE
    peaks.append(spectrum[0])  # CAUSE
    cp.cuda.Device().synchronize()
    time.sleep(0.02)
