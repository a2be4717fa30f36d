# needs: gpu torch-cuda alone
# expect: gpu-oom/leak
# also: gpu-starved
"""Each step's output is kept, until another line's request fails."""

import time

import torch

rows = torch.cuda.mem_get_info()[1] // 150 // 4096
outputs = []
while True:
    scratch = torch.ones(8 * rows, 1024, device="cuda")
    outputs.append(scratch[:rows] * 2)  # CAUSE
    del scratch
    time.sleep(0.015)
