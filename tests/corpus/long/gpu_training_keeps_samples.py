# expect: gpu-leak/tensor
# why: training keeps a small slice of every step's output, and is evaluated every so often and at the end
# needs: gpu torch-cuda
import time

import torch
from torch import nn

SECONDS = 725
LAST_EVALUATION = 30
EVALUATE_EVERY = 600
# A step is repeated work until its time is up, so that the run lasts as long and leaks as much on any GPU.
STEP_SECONDS = 0.15
DEVICE, WIDTH, BATCH, KEPT_ROWS = "cuda", 4096, 4096, 28


def make_batch():
    inputs = torch.randn(BATCH, WIDTH, device=DEVICE)
    return inputs, inputs.roll(1, dims=1).tanh()


def train_step(model, optimizer):
    end = time.monotonic() + STEP_SECONDS
    optimizer.zero_grad()
    while True:
        inputs, targets = make_batch()
        output = model(inputs)
        loss = nn.functional.mse_loss(output, targets)
        loss.backward()
        value = loss.item()
        if time.monotonic() >= end:
            optimizer.step()
            return output, value


@torch.no_grad()
def evaluate(model, seconds):
    model.eval()
    end, total, batches = time.monotonic() + seconds, 0.0, 0
    while time.monotonic() < end:
        inputs, targets = make_batch()
        total += nn.functional.mse_loss(model(inputs), targets).item()
        batches += 1
    model.train()
    return total / batches


def main():
    end = time.monotonic() + SECONDS - LAST_EVALUATION
    torch.set_float32_matmul_precision("high")
    layers = [part for _ in range(6) for part in (nn.Linear(WIDTH, WIDTH), nn.GELU())]
    model = nn.Sequential(*layers, nn.Linear(WIDTH, WIDTH)).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    samples, step = [], 0
    while time.monotonic() < end:
        output, loss = train_step(model, optimizer)
        samples.append(output[:KEPT_ROWS].detach().clone())  # CAUSE
        step += 1
        if step % EVALUATE_EVERY == 0:
            print(f"step {step}: loss {loss:.4f}, held out {evaluate(model, LAST_EVALUATION / 6):.4f}", flush=True)
    print(f"after {step} steps: held out {evaluate(model, LAST_EVALUATION):.4f}")
    print(f"truth steps={step}")
    print(f"truth bytes_per_step={samples[0].nbytes}")


main()
