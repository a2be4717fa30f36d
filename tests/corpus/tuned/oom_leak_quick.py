# needs: gpu torch-cuda alone
# expect: gpu-oom/leak
"""A leak that fills the GPU in a fraction of a second."""

import torch

rows = torch.cuda.mem_get_info()[1] // 60 // 4096
layer = torch.nn.Linear(64, 1024).cuda()
layer(torch.randn(8, 64, device="cuda"))
outputs = []
while True:
    batch = torch.randn(rows, 64, device="cuda")
    outputs.append(layer(batch).detach())  # CAUSE
