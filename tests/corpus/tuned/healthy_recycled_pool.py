# needs: gpu torch-cuda
# expect: healthy
"""A pool replaces each worker after one task; a task gathers its results on the GPU."""

import multiprocessing
import time

import torch


def embed(seconds):
    matrix = torch.randn(4096, 4096, device="cuda")
    rows = []
    start = time.monotonic()
    while time.monotonic() - start < seconds:
        rows.append((matrix @ matrix)[:32].clone())
        torch.cuda.synchronize()
    return torch.cat(rows).mean().item()


with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    print(pool.map(embed, [1, 5, 2, 4, 1, 3], chunksize=1))
