# needs: torch
# expect: slow/straggler
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Rank 2's shard is missing from the local cache, so it waits on slow storage for every batch while the others
# why: wait for its gradients.
import os
import tempfile
import time

import numpy as np
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel

WORLD, STEPS, BATCH, DIM, ROWS = 3, 125, 64, 128, 2048


class Shard:
    def __init__(self, root, index):
        cached = os.path.join(root, "cache", f"{index}.bin")
        self.remote = not os.path.exists(cached)
        self.file = open(os.path.join(root, "bucket", f"{index}.bin") if self.remote else cached, "rb")

    def batch(self, step):
        if self.remote:
            time.sleep(0.06)  # CAUSE
        self.file.seek(step * BATCH % ROWS * DIM * 4)
        rows = np.frombuffer(self.file.read(BATCH * DIM * 4), dtype=np.float32)
        x = torch.tensor(rows).view(BATCH, DIM)
        return x, x[:, :10].argmax(1)


def train(rank, root):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{root}/store", rank=rank, world_size=WORLD)
    model = DistributedDataParallel(nn.Sequential(nn.Linear(DIM, 512), nn.ReLU(), nn.Linear(512, 10)))
    opt = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    shard = Shard(root, rank)
    for step in range(STEPS):
        x, y = shard.batch(step)  # CAUSE
        loss = F.cross_entropy(model(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if rank == 0 and step % 25 == 0:
            print(f"step {step} loss {loss.item():.3f}", flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        for tier, shards in (("bucket", range(WORLD)), ("cache", range(2))):
            os.mkdir(os.path.join(root, tier))
            for i in shards:
                data = np.random.default_rng(i).standard_normal((ROWS, DIM), dtype=np.float32)
                data.tofile(os.path.join(root, tier, f"{i}.bin"))
        mp.start_processes(train, args=(root,), nprocs=WORLD, start_method="fork")
