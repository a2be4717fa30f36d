# needs: torch
# expect: note:slow/slowdown
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: A forward hook for activation statistics is registered in every step and never removed, so each forward pass
# why: runs more of them.
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
stats = {}


def record_activation(module, inputs, output):
    stats[module] = output.detach().abs().mean().item()  # CAUSE


def watch(model):
    for layer in model.modules():
        if isinstance(layer, nn.GELU):
            layer.register_forward_hook(record_activation)  # CAUSE


def train_step(model, opt, x, y):
    watch(model)
    logits = model(x)  # CAUSE
    loss = F.cross_entropy(logits, y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    return loss.item()


def main():
    model = nn.Sequential(nn.Linear(96, 512), nn.GELU(), nn.Linear(512, 128), nn.GELU(), nn.Linear(128, 8))
    opt = torch.optim.AdamW(model.parameters(), lr=1e-3)
    step, deadline = 0, time.monotonic() + 10
    while time.monotonic() < deadline:
        x = torch.randn(192, 96)
        loss = train_step(model, opt, x, x[:, :8].argmax(1))
        step += 1
        if step % 50 == 0:
            print(f"step {step} loss {loss:.3f} activation {max(stats.values()):.3f}", flush=True)


if __name__ == "__main__":
    main()
