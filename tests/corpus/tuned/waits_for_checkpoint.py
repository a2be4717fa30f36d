# needs: gpu torch-cuda
# expect: stalled/polling
"""An evaluator holds its model on the GPU, and waits for a checkpoint under the wrong name until it gives up."""

import pathlib
import time

import torch

model = torch.nn.Linear(4096, 4096).cuda()
model(torch.randn(8, 4096, device="cuda")).sum().item()
torch.save(model.state_dict(), "last.pt")
deadline = time.monotonic() + 75
while not pathlib.Path("latest.pt").exists():
    if time.monotonic() > deadline:
        raise TimeoutError
    time.sleep(0.5)  # CAUSE
