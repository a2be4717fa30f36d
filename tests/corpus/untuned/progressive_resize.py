# needs: torch
# expect: healthy
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Halfway through, training switches once from 32 to 64 pixel images, so steps take several times longer for four
# why: times the pixels.
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
PHASES = [(32, 5.0), (64, 5.0)]  # image side, seconds of training


def block(cin, cout, stride):
    return nn.Sequential(nn.Conv2d(cin, cout, 3, stride, 1, bias=False), nn.BatchNorm2d(cout), nn.ReLU())


def augment(images, side):
    x = F.interpolate(images.float() / 255, size=side, mode="bilinear")
    if torch.rand(()) < 0.5:
        x = x.flip(3)
    return x + 0.02 * torch.randn_like(x)


def main():
    images = torch.randint(256, (512, 3, 72, 72), dtype=torch.uint8)
    labels = torch.randint(10, (512,))
    model = nn.Sequential(
        block(3, 16, 1), block(16, 32, 2), block(32, 64, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)
    )
    opt = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for side, seconds in PHASES:
        steps, deadline = 0, time.monotonic() + seconds
        while time.monotonic() < deadline:
            rows = torch.randint(len(images), (16,))
            loss = F.cross_entropy(model(augment(images[rows], side)), labels[rows])
            opt.zero_grad()
            loss.backward()
            opt.step()
            steps += 1
        print(f"size {side}: {steps} steps, loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
