# expect: host-leak/native-heap
# why: The hardest example of each batch is kept as a view, which keeps the whole batch alive.
# needs: torch-cpu
import time

import torch
from torch import nn

STEPS, BATCH, FEATURES = 600, 256, 784


def next_batch():
    x = torch.randn(BATCH, FEATURES)  # CAUSE
    return x, x[:, :10].argmax(1)


def main():
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(FEATURES, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = torch.optim.Adam(model.parameters())
    hardest = []
    for _ in range(STEPS):
        x, y = next_batch()
        losses = nn.functional.cross_entropy(model(x), y, reduction="none")
        optimizer.zero_grad()
        losses.mean().backward()
        optimizer.step()
        hardest.append(x[int(losses.argmax())])
        time.sleep(0.025)
    with torch.no_grad():
        correct = 0
        for _ in range(100):
            x, y = next_batch()
            correct += int((model(x).argmax(1) == y).sum())
            time.sleep(0.025)
    print(f"accuracy {correct / (100 * BATCH):.3f}, {len(hardest)} hard examples")


if __name__ == "__main__":
    main()
