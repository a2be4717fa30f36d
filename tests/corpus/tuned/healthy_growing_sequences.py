# needs: gpu torch-cuda
# expect: healthy
"""A curriculum lengthens the inputs to the end, and PyTorch's cache grows with them."""

import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
model(torch.randn(8, 1024, device="cuda")).sum().backward()
optimizer.step()
start = time.monotonic()
while time.monotonic() - start < 4:
    rows = 2048 + 512 * int(6 * (time.monotonic() - start))
    batch = torch.randn(rows, 1024, device="cuda")
    output = model(batch)
    optimizer.zero_grad()
    (output - batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()
