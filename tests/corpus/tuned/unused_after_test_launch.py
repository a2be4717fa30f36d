# needs: gpu torch-cuda
# expect: gpu-unused/never-launched
import time

import torch

print("the GPU works:", torch.zeros(1, device="cuda").item() == 0)
model = torch.nn.Linear(1024, 1024)
start = time.monotonic()
while time.monotonic() - start < 3:
    model(torch.randn(512, 1024))  # CAUSE
