# needs: gpu torch-cuda
# expect: gpu-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bbatches\b|\bcycle\b
# why: The loader is made endless with itertools.cycle, which saves every device batch it has handed out.
import copy
import itertools
import os
import time

import torch
from torch import nn

torch.set_num_threads(1)
DEVICE = os.environ.get("DEVICE", "cuda")
TOKENS, WIDTH = (512, 128) if DEVICE == "cpu" else (8192, 4096)


class LatentLoader:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        for number in range(self.count):
            latents = torch.randn(TOKENS, 256, device=DEVICE)  # CAUSE
            yield {"id": number, "latents": latents}


class Finetuner:
    def __init__(self, loader):
        self.model = nn.Sequential(
            nn.Linear(256, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 256)
        ).to(DEVICE)
        self.teacher = copy.deepcopy(self.model).requires_grad_(False)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)
        self.batches = itertools.cycle(loader)  # CAUSE
        self.losses = []

    def fit_batch(self, seconds):
        latents = next(self.batches)["latents"]  # CAUSE
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            noise = torch.randn_like(latents)
            guess = self.model(latents + noise)
            loss = (guess - noise).square().mean()
            loss = loss + 0.1 * (guess - self.teacher(latents + noise)).square().mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.losses.append(loss.item())


def main():
    tuner = Finetuner(LatentLoader(5_000_000))
    tuner.fit_batch(0.01)
    end = time.monotonic() + 12
    while time.monotonic() < end:
        tuner.fit_batch(0.08)
    print("steps", len(tuner.losses), "loss", round(tuner.losses[-1], 4))


if __name__ == "__main__":
    main()
