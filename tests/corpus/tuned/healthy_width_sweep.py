# needs: gpu torch-cuda
# expect: healthy
"""A search over ever wider models: each trial holds more than the last, and drops it all when it ends."""

import time

import torch


def trial(width):
    model = torch.nn.Sequential(torch.nn.Linear(1024, width), torch.nn.GELU(), torch.nn.Linear(width, 1024)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(4096, 1024, device="cuda")
    start = time.monotonic()
    while time.monotonic() - start < 1:
        loss = (model(batch) - batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        score = loss.item()
    return score


print(min(trial(width) for width in range(2048, 26000, 2048)))
