# needs: gpu torch-cuda
# expect: healthy
"""Loading the weights takes most of the run."""

import time

import torch

layers = []
for _ in range(60):
    layers.append(torch.nn.Linear(2048, 2048).cuda())
    time.sleep(0.02)  # reading its weights
with torch.no_grad():
    torch.nn.Sequential(*layers)(torch.randn(64, 2048, device="cuda")).sum().item()
