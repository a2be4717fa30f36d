# needs: gpu torch-cuda
# expect: healthy
"""Snapshots of the weights fill a window for the first third of the run, and then replace one another."""

import collections
import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(4096, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 4096)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
snapshots = collections.deque(maxlen=20)
for _ in range(60):
    start = time.monotonic()
    while time.monotonic() - start < 0.15:
        optimizer.zero_grad()
        loss = model(torch.randn(4096, 4096, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
    snapshots.append({name: value.clone() for name, value in model.state_dict().items()})
