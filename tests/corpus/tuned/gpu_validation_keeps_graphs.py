# expect: gpu-leak/tensor
# also: gpu-starved
# why: validation runs with autograd on, and keeps each loss with its graph
# needs: gpu torch-cuda
# kept-by: meter\.values
# fix: no_grad
import time

import torch
from torch import nn


class Meter:
    def __init__(self):
        self.values = []


model = nn.Sequential(*[layer for _ in range(4) for layer in (nn.Linear(1024, 1024), nn.GELU())]).cuda()
meter, start = Meter(), time.monotonic()
while time.monotonic() - start < 8:
    loss = model(torch.randn(256, 1024, device="cuda")).square().mean()  # CAUSE
    meter.values.append(loss)  # CAUSE
    time.sleep(0.02)
