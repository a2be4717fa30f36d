# needs: gpu torch-cuda
# expect: gpu-unused/missing-library
import ctypes
import os
import subprocess
import time

import torch

# An extension that was built against an older CUDA runtime, which this machine lacks.
LINK = ["cc", "-shared", "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed"]
subprocess.run([*LINK, "-Wl,-soname,libcudart.so.9.2", "-o", "runtime.so"], check=True)
subprocess.run([*LINK, "runtime.so", "-o", "extension.so"], check=True)
try:
    ctypes.CDLL(os.path.abspath("extension.so"))  # CAUSE
    device = "cuda"
except OSError:
    device = "cpu"
model = torch.nn.Linear(1024, 1024).to(device)
start = time.monotonic()
while time.monotonic() - start < 3:
    model(torch.randn(512, 1024, device=device))
