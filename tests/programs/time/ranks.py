"""Ranks that train in step over gloo, as `ranks.py SCENARIO`. With RANK set it is one of three, else it forks them."""

import os
import sys
import time

import torch
import torch.distributed as dist

RANKS, STEPS = 3, 120
scenario = sys.argv[1]
rank = int(os.environ.get("RANK") or next((number for number in range(1, RANKS) if os.fork() == 0), 0))
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.set_num_threads(1)
dist.init_process_group("gloo", f"file://{os.path.abspath('store')}", rank=rank, world_size=RANKS)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.parameters(), 0.01)


def load_batch():
    time.sleep(0.1 if scenario == "straggler" and rank == 1 else 0.025)  # CAUSE
    return torch.randn(16, 64)


def upload_checkpoint():
    time.sleep(0.8)


for step in range(1, STEPS * (1 if scenario == "straggler" else 2) + 1):  # LOOP
    optimizer.zero_grad()
    model(load_batch()).square().mean().backward()
    optimizer.step()
    if scenario == "checkpoints" and rank == 0 and step % 20 == 0:
        upload_checkpoint()
dist.destroy_process_group()
for _ in range(RANKS - 1 if rank == 0 and "RANK" not in os.environ else 0):
    os.wait()
