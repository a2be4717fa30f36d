# needs: gpu torch-cuda alone
# expect: gpu-starved/sync
import time

import torch

scores = torch.rand(4096, device="cuda")
start, kept = time.monotonic(), 0
while time.monotonic() - start < 5.5:
    scores = (scores * 1.0001).clamp(max=1)
    for index in range(500):
        kept += (scores[index] * 2).item() > 1  # CAUSE
print(kept)
