# needs: gpu torch-cuda alone
# expect: gpu-oom/cache-starved
"""PyTorch's idle cache leaves no room for the first cuBLAS handle."""

import torch

matrix = torch.ones(64, 64, device="cuda")
blocks = []
size = torch.cuda.mem_get_info()[0] - (256 << 20)
while size >= 2 << 20:
    try:
        blocks.append(torch.empty(size if size > 10 << 20 else 1 << 20, dtype=torch.uint8, device="cuda"))
        size = min(size, 16 << 20)
    except torch.OutOfMemoryError:
        size //= 2
del blocks
matrix @ matrix  # CAUSE
