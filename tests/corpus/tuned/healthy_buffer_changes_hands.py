# needs: gpu torch-cuda
# expect: healthy
"""Random entries fill a buffer at once, and real ones slowly replace them."""

import collections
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
replay = collections.deque((torch.zeros(64, 1024, device="cuda") for _ in range(4000)), maxlen=4000)
start = time.monotonic()
while time.monotonic() - start < 3:
    train()
    replay.append(torch.randn(64, 1024, device="cuda"))
