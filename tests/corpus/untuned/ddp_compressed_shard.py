# needs: torch
# expect: slow/straggler
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Rank 1 was given the old bz2-compressed records and decompresses each one in the training loop, while rank 0
# why: reads raw ones and waits.
import bz2
import tempfile

import numpy as np
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

WORLD, EPOCHS = 2, 9


class Tiles(Dataset):
    def __init__(self, shard):
        rng = np.random.default_rng(shard)
        self.codec = ["raw", "bz2"][shard]
        raw = [rng.integers(0, 64, 3 * 96 * 96, dtype=np.uint8).tobytes() for _ in range(32)]
        self.records = [bz2.compress(r) for r in raw] if self.codec == "bz2" else raw

    def __len__(self):
        return 320

    def __getitem__(self, i):
        blob = self.records[i % len(self.records)]
        if self.codec == "bz2":
            blob = bz2.decompress(blob)  # CAUSE
        image = torch.frombuffer(bytearray(blob), dtype=torch.uint8).view(3, 96, 96)
        return image[:, ::3, ::3].float() / 64, i % 4


def train(rank, root):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{root}/store", rank=rank, world_size=WORLD)
    net = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 16 * 16, 4))
    model = DistributedDataParallel(net)
    opt = torch.optim.Adam(model.parameters(), lr=1e-3)
    loader = DataLoader(Tiles(rank), batch_size=32, shuffle=True)
    for epoch in range(EPOCHS):
        for x, y in loader:
            loss = F.cross_entropy(model(x), y)
            opt.zero_grad()
            loss.backward()
            opt.step()
        if rank == 0:
            print(f"epoch {epoch} loss {loss.item():.3f}", flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        mp.spawn(train, args=(root,), nprocs=WORLD)
