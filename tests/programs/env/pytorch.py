"""Real PyTorch on the CPU: `multiply` computes with it, and `import-only` is as busy without it."""

import hashlib
import sys
import time

import torch

torch.set_num_threads(1)
matrix = torch.randn(512, 512)
start = time.monotonic()
while time.monotonic() - start < 3.5:
    if sys.argv[1] == "multiply":
        product = matrix @ matrix  # CAUSE
    else:
        hashlib.sha256(bytes(1 << 20))
print(matrix.shape)
