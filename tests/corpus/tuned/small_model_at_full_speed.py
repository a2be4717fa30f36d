# needs: gpu torch-cuda alone
# expect: healthy
import time

import torch

model = torch.nn.Sequential(*[torch.nn.Linear(128, 128) for _ in range(6)]).cuda()
optimizer = torch.optim.Adam(model.parameters())
start = time.monotonic()
while time.monotonic() - start < 5.5:
    loss = model(torch.randn(32, 128, device="cuda")).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()
