# needs: torch
# expect: slow/straggler
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: The last of four ranks holds the unlabelled rows and asks a rate-limited labeller for them in every step, so the
# why: other three wait in all_reduce.
import queue
import tempfile
import threading
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.functional as F
from torch import nn

WORLD, STEPS = 4, 110


class Labeller:
    """Client with a quota of requests per second."""

    def __init__(self, per_second):
        self.tickets = queue.Queue(maxsize=1)
        threading.Thread(target=self.refill, args=(1 / per_second,), daemon=True).start()

    def refill(self, interval):
        while True:
            self.tickets.put(None)
            time.sleep(interval)

    def label(self, x):
        self.tickets.get()  # CAUSE
        return x[:, :5].argmax(1)


def average_gradients(params):
    flat = torch.cat([p.grad.flatten() for p in params])
    dist.all_reduce(flat)
    for p, g in zip(params, flat.split([p.numel() for p in params])):
        p.grad.copy_(g.view_as(p) / WORLD)


def train(rank, root):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{root}/store", rank=rank, world_size=WORLD)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 5))
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    features = torch.randn(WORLD, 4096, 64)[rank]
    labels = features[:, :5].argmax(1) if rank < WORLD - 1 else None
    labeller = Labeller(per_second=12)
    for step in range(STEPS):
        rows = torch.randint(4096, (128,))
        x = features[rows]
        if labels is None:
            y = labeller.label(x)  # CAUSE
        else:
            y = labels[rows]
        loss = F.cross_entropy(model(x), y)
        opt.zero_grad()
        loss.backward()
        average_gradients(list(model.parameters()))
        opt.step()
        if rank == 0 and step % 25 == 0:
            print(f"step {step} loss {loss.item():.3f}", flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        mp.start_processes(train, args=(root,), nprocs=WORLD, start_method="fork")
