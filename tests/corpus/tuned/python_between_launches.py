# needs: gpu torch-cuda alone
# expect: gpu-starved/host-code
import time

import torch


def reward(step):
    return sum((step * i) % 11 for i in range(400_000))  # CAUSE


model = torch.nn.Linear(512, 512).cuda()
batch = torch.randn(64, 512, device="cuda")
model(batch).sum().backward()
start, step = time.monotonic(), 0
while time.monotonic() - start < 5.5:
    step += 1
    scale = reward(step)
    (model(batch).sum() * scale).backward()
