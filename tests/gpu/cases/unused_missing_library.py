# needs: gpu torch-cuda
# expect: gpu-unused/missing-library
import ctypes
import time

import torch

try:
    ctypes.CDLL("libcudart.so.9.2")  # CAUSE
    device = "cuda"
except OSError:
    device = "cpu"
model = torch.nn.Linear(1024, 1024).to(device)
start = time.monotonic()
while time.monotonic() - start < 3:
    model(torch.randn(512, 1024, device=device))
