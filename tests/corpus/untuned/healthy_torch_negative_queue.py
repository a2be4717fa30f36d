# expect: healthy
# why: The queue of negatives has a maximum length that it reaches two fifths of the way through the run.
# needs: gpu torch-cuda
import time
from collections import deque

import torch
from torch import nn

STEPS = 420


def main():
    encoder = nn.Linear(128, 1024).cuda()
    optimizer = torch.optim.Adam(encoder.parameters(), lr=1e-3)
    negatives = deque(maxlen=168)
    labels = torch.arange(1024, device="cuda")
    for step in range(STEPS):
        x = torch.randn(1024, 128, device="cuda")
        query = nn.functional.normalize(encoder(x), dim=1)
        with torch.no_grad():
            key = nn.functional.normalize(encoder(x + 0.1 * torch.randn_like(x)), dim=1)
        negatives.append(key)
        candidates = torch.cat([key, negatives[0]])
        loss = nn.functional.cross_entropy(query @ candidates.T / 0.1, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 60 == 0:
            print(f"step {step} loss {loss.item():.3f}")
        time.sleep(0.04)
    print(f"truth steps={STEPS}")


if __name__ == "__main__":
    main()
