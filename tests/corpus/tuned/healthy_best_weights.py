# needs: gpu torch-cuda
# expect: healthy
"""Keeps the weights of its eight best epochs on the GPU."""

import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 2048)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(8192, 2048, device="cuda")
best = []
start = time.monotonic()
while time.monotonic() - start < 12:
    for _ in range(20):
        loss = (model(batch) - batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    weights = {name: value.clone() for name, value in model.state_dict().items()}
    best.append((loss.item(), weights))
    best.sort(key=lambda entry: entry[0])
    del best[8:]
print(best[0][0])
