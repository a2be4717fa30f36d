# needs: gpu torch-cuda
# expect: gpu-starved/gc
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Each step makes a large list of small tuples, which keeps setting off automatic full collections that walk
# why: millions of live session objects.
import os
import random
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
DEVICE = torch.device(os.environ.get("DEVICE", "cuda"))
SMALL = DEVICE.type == "cpu"
SECONDS = 3 if SMALL else 8
SESSIONS, BATCH, WIDTH = (400_000, 64, 32) if SMALL else (2_000_000, 4096, 512)
ITEMS, CLICKS = 200_000, 16


class Item:
    def __init__(self, index):
        self.index = index


def load_sessions():
    catalogue = [Item(i) for i in range(ITEMS)]
    log = random.choices(catalogue, k=SESSIONS + CLICKS)
    return [log[i : i + CLICKS] for i in range(SESSIONS)]


def draw_batch(sessions):
    start = random.randrange(SESSIONS // 2)
    pool = list(enumerate(sessions[start : start + SESSIONS // 3]))  # CAUSE
    chosen = random.sample(pool, BATCH)
    return torch.tensor([[s[0].index, s[1].index, s[2].index] for _, s in chosen])


def main():
    model = nn.Sequential(
        nn.Embedding(ITEMS, 16), nn.Flatten(), nn.Linear(32, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 100)
    ).to(DEVICE)
    opt = torch.optim.SGD(model.parameters(), lr=0.05)
    sessions = load_sessions()
    step, deadline = 0, float("inf")
    while time.monotonic() < deadline:
        clicks = draw_batch(sessions).to(DEVICE)  # CAUSE
        loss = F.cross_entropy(model(clicks[:, :2]), clicks[:, 2] % 100)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step == 0:
            deadline = time.monotonic() + SECONDS
        step += 1
    print(f"{step} steps, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
