# needs: gpu torch-cuda
# expect: healthy
import hashlib
import time

import torch

print("CUDA available:", torch.cuda.is_available())
digests = []
start = time.monotonic()
while time.monotonic() - start < 3:
    digests = [*digests[-99:], hashlib.sha256(bytes(1 << 20)).digest()[0]]
print(torch.tensor(digests).sum())
