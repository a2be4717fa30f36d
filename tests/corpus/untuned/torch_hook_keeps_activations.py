# expect: gpu-leak/tensor
# why: A monitoring hook stores a copy of every activation on the GPU, but only the last ten are ever read.
# needs: gpu torch-cuda
import time

import torch
from torch import nn

STEPS, BATCH, WIDTH = 400, 512, 1024


class DeadUnitMonitor:
    def __init__(self, layer):
        self.seen = []
        layer.register_forward_hook(self.record)

    def record(self, module, inputs, output):
        self.seen.append(output.detach().clone())  # CAUSE

    def dead_fraction(self):
        return (torch.cat(self.seen[-10:]).amax(0) == 0).float().mean().item()


def main():
    model = nn.Sequential(nn.Linear(128, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 10)).cuda()
    monitor = DeadUnitMonitor(model[1])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for step in range(STEPS):
        x = torch.randn(BATCH, 128, device="cuda")
        loss = nn.functional.cross_entropy(model(x), x[:, :10].argmax(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step} loss {loss.item():.3f} dead {monitor.dead_fraction():.3f}")
        time.sleep(0.04)
    print(f"truth steps={STEPS}")
    print(f"truth bytes_per_step={BATCH * WIDTH * 4}")


if __name__ == "__main__":
    main()
