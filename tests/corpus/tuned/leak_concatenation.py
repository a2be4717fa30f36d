# needs: gpu torch-cuda alone
# expect: gpu-leak/tensor
# also: gpu-starved
"""One tensor is replaced by a longer one at each step."""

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
history = torch.zeros(0, 1024, device="cuda")
start = time.monotonic()
while time.monotonic() - start < 3:
    train()
    history = torch.cat([history, torch.randn(64, 1024, device="cuda")])  # CAUSE
    torch.cuda.empty_cache()
