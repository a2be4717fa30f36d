# needs: gpu torch-cuda
# expect: gpu-leak/*
# also: gpu-unused gpu-starved
# kept-by: \brunning_var\b
# why: The running variance is updated from activations that are not detached, so its autograd graph grows and keeps
# why: the sample saved at every update.
import os
import time

import torch
from torch import nn

torch.set_num_threads(1)
DEVICE = os.environ.get("DEVICE", "cuda")
BATCH, WIDTH, SAMPLE = (1024, 256, 1024) if DEVICE == "cpu" else (8192, 4096, 512)


class Whiten(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("running_var", torch.ones(width))

    def forward(self, x, refresh):
        if refresh:
            sample = x[torch.randperm(len(x), device=x.device)[:SAMPLE]]  # CAUSE
            self.running_var = 0.95 * self.running_var + 0.05 * sample.var(0)  # CAUSE
        return x * (self.running_var.detach() + 1e-3).rsqrt()


class Density(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Linear(WIDTH, WIDTH)
        self.whiten = Whiten(WIDTH)
        self.decode = nn.Sequential(nn.Tanh(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x, refresh):
        return self.decode(self.whiten(self.encode(x), refresh))


def train_step(model, optimizer, events, refresh):
    x = events[torch.randint(len(events), (BATCH,), device=DEVICE)]
    loss = nn.functional.mse_loss(model(x, refresh), x)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def main():
    events = torch.randn(BATCH * 4, WIDTH, device=DEVICE)
    model = Density().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    losses = [train_step(model, optimizer, events, False)]
    start, refreshes = time.monotonic(), 0
    while time.monotonic() - start < 12:
        due = time.monotonic() - start > refreshes * 0.08
        losses.append(train_step(model, optimizer, events, due))
        refreshes += due
    print("steps", len(losses), "loss", round(losses[-1], 4))


if __name__ == "__main__":
    main()
