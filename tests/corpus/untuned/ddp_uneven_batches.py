# needs: torch
# expect: healthy
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Batch lengths vary at random, so in any one step a rank waits for the other, but both do the same work overall.
import random
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel

WORLD, STEPS = 2, 130


def batches(rank):
    rng = random.Random(100 + rank)
    for _ in range(STEPS):
        tokens = torch.randint(500, (16, rng.randint(32, 96)))
        yield tokens, tokens % 12


def train(rank, root):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{root}/store", rank=rank, world_size=WORLD)
    net = nn.Sequential(
        nn.Embedding(500, 128),
        nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True),
        nn.Linear(128, 12),
    )
    model = DistributedDataParallel(net)
    opt = torch.optim.AdamW(model.parameters(), lr=3e-4)
    for step, (tokens, tags) in enumerate(batches(rank)):
        loss = F.cross_entropy(model(tokens).flatten(0, 1), tags.flatten())
        opt.zero_grad()
        loss.backward()
        opt.step()
        if rank == 0 and step % 40 == 0:
            print(f"step {step} loss {loss.item():.3f}", flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        mp.start_processes(train, args=(root,), nprocs=WORLD, start_method="fork")
