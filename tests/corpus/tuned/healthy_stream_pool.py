# needs: gpu torch-cuda
# expect: healthy
"""A new Stream and Event at each step come from pools of a fixed size."""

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
start = time.monotonic()
while time.monotonic() - start < 3:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.ones(256, 1024, device="cuda").sum()
    stream.record_event().synchronize()
    for _ in range(20):
        train()
