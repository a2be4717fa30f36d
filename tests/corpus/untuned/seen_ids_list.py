# needs: torch
# expect: slow/slowdown
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Sample ids already trained on are kept in a list rather than a set, so the duplicate check scans further in
# why: every step.
import random
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)


class ClickStream:
    """Events are delivered at least once, so repeats have to be dropped."""

    def __init__(self):
        self.rng = random.Random(0)
        self.seen = []

    def next_batch(self, size):
        ids = []
        while len(ids) < size:
            event = self.rng.getrandbits(28)
            if event in self.seen:  # CAUSE
                continue
            self.seen.append(event)
            ids.append(event)
        ids = torch.tensor(ids)
        fields = torch.stack([ids % 997, ids % 991, ids % 983, ids % 977], 1)
        return fields, (fields[:, 0] % 2).float()


def main():
    model = nn.Sequential(
        nn.Embedding(1000, 64),
        nn.Flatten(),
        nn.Linear(256, 768),
        nn.ReLU(),
        nn.Linear(768, 256),
        nn.ReLU(),
        nn.Linear(256, 1),
    )
    opt = torch.optim.Adam(model.parameters(), lr=1e-3)
    stream = ClickStream()
    step, deadline = 0, time.monotonic() + 10
    while time.monotonic() < deadline:
        x, y = stream.next_batch(128)  # CAUSE
        loss = F.binary_cross_entropy_with_logits(model(x).squeeze(1), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        step += 1
        if step % 50 == 0:
            print(f"step {step} loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
