# needs: gpu torch-cuda
# expect: healthy
# also: gpu-unused gpu-starved
# why: Nothing is wrong: two deques of detached key batches are still filling towards their maxlen, 3.2 GB in all.
import os
import random
import time
from collections import deque

import torch
from torch import nn

torch.set_num_threads(1)
DEVICE = os.environ.get("DEVICE", "cuda")
BATCH, WIDTH, DIM = (256, 128, 128) if DEVICE == "cpu" else (4096, 4096, 256)


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, DIM))
        self.negatives = deque(maxlen=384)

    def forward(self, x):
        return nn.functional.normalize(self.net(x), dim=1)


def contrast(queries, keys, bank):
    if bank:
        keys = torch.cat([keys, random.choice(bank)])
    return nn.functional.cross_entropy(queries @ keys.T / 0.1, torch.arange(BATCH, device=DEVICE))


def train_step(towers, optimizer, enqueue):
    x = torch.randn(BATCH, WIDTH, device=DEVICE)
    image, text = towers["image"](x), towers["text"](x + torch.randn_like(x))
    loss = contrast(image, text, towers["text"].negatives) + contrast(text, image, towers["image"].negatives)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if enqueue:
        towers["image"].negatives.append(image.detach())
        towers["text"].negatives.append(text.detach())
    return loss.item()


def main():
    towers = nn.ModuleDict({"image": Tower(), "text": Tower()}).to(DEVICE)
    optimizer = torch.optim.AdamW(towers.parameters(), lr=1e-4)
    loss = train_step(towers, optimizer, True)
    start, enqueued = time.monotonic(), 0
    while time.monotonic() - start < 12:
        due = time.monotonic() - start > enqueued * 0.1
        loss = train_step(towers, optimizer, due)
        enqueued += due
    print("loss", round(loss, 4))


if __name__ == "__main__":
    main()
