# needs: gpu torch-cuda
# expect: gpu-unused/never-launched
import time

import torch

points = torch.randn(2048, 2048)
points.to("cuda")
start = time.monotonic()
while time.monotonic() - start < 3:
    similarity = points @ points.T  # CAUSE
