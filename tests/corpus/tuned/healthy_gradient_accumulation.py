# needs: gpu torch-cuda
# expect: healthy
"""Gradients add up over many batches, and a small loss tensor is kept for each."""

import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)


def train(rows=4096):
    loss = model(torch.randn(rows, 1024, device="cuda")).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    torch.cuda.synchronize()
    return loss.detach()


train()
losses = []
start = time.monotonic()
while time.monotonic() - start < 3:
    for _ in range(32):
        loss = model(torch.randn(4096, 1024, device="cuda")).square().mean() / 32
        loss.backward()
        losses.append(loss.detach())
    optimizer.step()
    optimizer.zero_grad()
