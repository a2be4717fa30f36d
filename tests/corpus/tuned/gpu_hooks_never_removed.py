# expect: gpu-leak/tensor
# also: gpu-starved
# why: each call registers another hook, whose closure keeps that call's mask
# needs: gpu torch-cuda
# kept-by: _forward_hooks
# fix: remove
import time

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 8)).cuda()


@torch.no_grad()
def ablate(inputs):
    mask = torch.rand(1024, 1024, device="cuda")  # CAUSE
    model[0].register_forward_hook(lambda module, given, output: None if mask is None else output)  # CAUSE
    return model(inputs).sum().item()


start = time.monotonic()
while time.monotonic() - start < 8:
    ablate(torch.randn(1024, 1024, device="cuda"))
    time.sleep(0.02)
