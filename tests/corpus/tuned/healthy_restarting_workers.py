# needs: gpu torch-cuda
# expect: healthy
"""Each worker keeps its results until it ends, and is then replaced."""

import multiprocessing
import time

import torch


def work():
    matrix = torch.randn(4096, 4096, device="cuda")
    results = []
    start = time.monotonic()
    while time.monotonic() - start < 2.5:
        results.append((matrix @ matrix)[:64].clone())
        torch.cuda.synchronize()


for _ in range(2):
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
