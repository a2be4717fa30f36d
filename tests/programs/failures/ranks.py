"""Rank 2 raises while the others wait for it in a collective."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
for step in range(5):
    if step == 3 and dist.get_rank() == 2:
        raise ValueError("bad batch")  # CAUSE
    dist.all_reduce(torch.ones(4))
