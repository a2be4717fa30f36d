# needs: torch
# expect: healthy
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Rank 1 waits at a barrier after each epoch, but only because rank 0 validates and saves a checkpoint for both.
import os
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel

WORLD, EPOCHS, STEPS = 2, 4, 40


def sample(n):
    x = torch.randn(n, 256)
    return x, x[:, :10].argmax(1)


@torch.no_grad()
def validate(net, held_out):
    net.eval()
    hits = [(net(x).argmax(1) == y).float().mean().item() for x, y in held_out]
    net.train()
    return sum(hits) / len(hits)


def train(rank, root):
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    dist.init_process_group("gloo", init_method=f"file://{root}/store", rank=rank, world_size=WORLD)
    net = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
    model = DistributedDataParallel(net)
    opt = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    held_out = [sample(512) for _ in range(60)] if rank == 0 else None
    for epoch in range(EPOCHS):
        for _ in range(STEPS):
            x, y = sample(256)
            loss = F.cross_entropy(model(x), y)
            opt.zero_grad()
            loss.backward()
            opt.step()
        if rank == 0:
            accuracy = validate(net, held_out)
            torch.save({"model": net.state_dict(), "opt": opt.state_dict()}, os.path.join(root, "last.pt"))
            print(f"epoch {epoch} accuracy {accuracy:.3f}", flush=True)
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        mp.start_processes(train, args=(root,), nprocs=WORLD, start_method="fork")
