# expect: healthy
# why: the queue of negatives is still filling at the end, and a full one fits
# needs: gpu torch-cuda
import collections
import time

import torch
from torch import nn

model = nn.Sequential(*[layer for _ in range(6) for layer in (nn.Linear(4096, 4096), nn.GELU())]).cuda()
optimizer = torch.optim.AdamW(model.parameters())
negatives, start = collections.deque(maxlen=1000), time.monotonic()
while time.monotonic() - start < 10:
    keys = model(torch.randn(4096, 4096, device="cuda"))
    keys.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    negatives.append(keys[:256].detach().clone())
