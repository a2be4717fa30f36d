# expect: gpu-leak/event
# also: gpu-starved
# why: the timer keeps two events from every step
# needs: gpu torch-cuda
# kept-by: timings
import time

import torch

timings, matrix, start = [], torch.rand(2048, 2048, device="cuda"), time.monotonic()
while time.monotonic() - start < 8:
    before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    before.record()  # CAUSE
    matrix @ matrix
    after.record()  # CAUSE
    timings.append((before, after))
