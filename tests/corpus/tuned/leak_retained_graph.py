# needs: gpu torch-cuda
# expect: gpu-leak/tensor
# also: gpu-starved
"""A running total keeps each batch's autograd graph."""

import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)).cuda()
model(torch.randn(128, 1024, device="cuda"))
total = 0
for _ in range(300):
    batch = torch.randn(128, 1024, device="cuda")
    output = model(batch)  # CAUSE
    total += (output - batch).square().mean()
    time.sleep(0.01)
