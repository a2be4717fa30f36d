# needs: gpu torch-cuda
# expect: gpu-leak/tensor
# also: gpu-starved
"""A hidden state is never detached, so its graph lengthens and each step is slower than the last."""

import time

import torch

cell = torch.nn.GRUCell(256, 256).cuda()
hidden = torch.zeros(256, 256, device="cuda")
cell(hidden, hidden).sum().backward()
start = time.monotonic()
while time.monotonic() - start < 4:
    hidden = cell(torch.randn(256, 256, device="cuda"), hidden)  # CAUSE
    hidden.square().mean().backward(retain_graph=True)
