# needs: gpu torch-cuda
# expect: healthy
# also: gpu-starved
"""New sizes fill cuFFT's plan cache, which then evicts."""

import time

import torch

torch.backends.cuda.cufft_plan_cache.max_size = 32
work = torch.randn(4096, 4096, device="cuda")
for size in range(96):
    torch.fft.fft(torch.randn(16, 1 << 16, device="cuda")[:, : 4096 + 64 * size])
    start = time.monotonic()
    while time.monotonic() - start < 0.03:
        work @ work
        torch.cuda.synchronize()
