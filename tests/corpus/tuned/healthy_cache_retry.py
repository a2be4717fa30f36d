# needs: gpu torch-cuda alone
# expect: healthy
"""PyTorch is refused memory, empties its cache and succeeds."""

import torch

free, _ = torch.cuda.mem_get_info()
for share in (55, 60, 65, 70):
    torch.ones(free * share // 100, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
