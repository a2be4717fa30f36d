# needs: gpu torch-cuda
# expect: healthy
"""Serves requests of ever greater length; each one's keys pile up until it is answered."""

import time

import torch

weights = torch.randn(4096, 4096, device="cuda") / 64


def answer(seconds):
    state = torch.randn(2048, 4096, device="cuda")
    keys = []
    start = time.monotonic()
    while time.monotonic() - start < seconds:
        state = torch.tanh(state @ weights)
        keys.append(state[:16].clone())
        torch.cuda.synchronize()
    return len(keys)


print([answer(seconds) for seconds in (0.5, 1, 1.5, 2, 3, 4)])
