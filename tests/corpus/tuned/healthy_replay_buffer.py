# needs: gpu torch-cuda
# expect: healthy
"""A bounded buffer fills for two thirds of the run."""

import collections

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
replay = collections.deque(maxlen=400)
for _ in range(600):
    train()
    replay.append(torch.randn(256, 1024, device="cuda"))
