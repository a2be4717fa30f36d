# needs: gpu torch-cuda
# expect: healthy
# also: gpu-unused gpu-starved
# why: Nothing is wrong: an lru_cache of 400 encoded prompts (3.4 GB on the device when full) is still warming up.
import functools
import os
import time

import torch
from torch import nn

torch.set_num_threads(1)
DEVICE = os.environ.get("DEVICE", "cuda")
TOKENS, WIDTH, BEAMS = (128, 256, 2) if DEVICE == "cpu" else (1024, 2048, 8)


def make_encoder(embedding, capacity):
    @functools.lru_cache(maxsize=capacity)
    def encode(prompt):
        return embedding(torch.tensor(list(prompt.encode().ljust(TOKENS)), device=DEVICE))

    return encode


class Sampler:
    def __init__(self):
        self.encode = make_encoder(nn.Embedding(256, WIDTH).to(DEVICE), 400)
        self.block = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH * 2), nn.GELU(), nn.Linear(WIDTH * 2, WIDTH)
        ).to(DEVICE)

    @torch.no_grad()
    def sample(self, prompt, budget):
        guidance = self.encode(prompt) - self.encode("blurry, low quality")
        state = torch.randn(BEAMS, TOKENS, WIDTH, device=DEVICE)
        until, spread = time.monotonic() + budget, 0.0
        while time.monotonic() < until:
            state = 0.9 * state + self.block(state + guidance)
            spread = state.std().item()
        return spread


def main():
    sampler = Sampler()
    spread = sampler.sample("a plain grey wall", 0.01)
    end, served = time.monotonic() + 12, 0
    while time.monotonic() < end:
        spread = sampler.sample(f"catalogue photo of item {served}", 0.09)
        served += 1
    print("served", served, "spread", round(spread, 3))


if __name__ == "__main__":
    main()
