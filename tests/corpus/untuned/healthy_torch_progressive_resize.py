# expect: healthy
# why: The image size rises in three planned stages, so the allocator's cache grows while nothing is retained.
# needs: gpu torch-cuda
import time

import torch
from torch import nn

SIZES, STEPS_PER_STAGE = (64, 128, 192), 130


def main():
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    losses = []
    for size in SIZES:
        for _ in range(STEPS_PER_STAGE):
            images = torch.randn(16, 3, size, size, device="cuda")
            loss = nn.functional.cross_entropy(model(images), torch.randint(10, (16,), device="cuda"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            time.sleep(0.04)
        print(f"size {size} loss {losses[-1]:.3f}")
    print(f"truth steps={len(losses)}")


if __name__ == "__main__":
    main()
