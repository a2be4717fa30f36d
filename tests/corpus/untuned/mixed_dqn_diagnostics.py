# needs: torch
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \btraces\b|\btd_maps\b
# why: The replay deque is bounded and merely filling, but the diagnostics append an error map at every update and
# why: never drop one.
import random
import time
from collections import defaultdict, deque

import torch
from torch import nn

torch.set_num_threads(1)


class Diagnostics:
    def __init__(self):
        self.traces = defaultdict(list)

    def record(self, **values):
        for name, value in values.items():
            self.traces[name].append(value)  # CAUSE


class Learner:
    def __init__(self):
        self.memory = deque(maxlen=16_000)
        self.diagnostics = Diagnostics()
        self.world = nn.Conv2d(4, 4, 3, padding=1)
        self.optimizer = torch.optim.SGD(self.world.parameters(), lr=1e-2)

    def explore(self, steps):
        for _ in range(steps):
            self.memory.append((torch.rand(4, 84, 84), random.random()))

    def update(self):
        frames = torch.stack([f for f, _ in random.sample(self.memory, 8)])
        error = self.world(frames) - frames.roll(1, 3)
        loss = error.square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.diagnostics.record(loss=loss.item(), td_maps=error.detach().abs())  # CAUSE


def main():
    learner = Learner()
    start, updates = time.monotonic(), 0
    while time.monotonic() - start < 12:
        learner.explore(20)
        learner.update()
        updates += 1
        time.sleep(max(0, start + updates / 28 - time.monotonic()))
    print("updates", updates, "loss", round(learner.diagnostics.traces["loss"][-1], 4))


if __name__ == "__main__":
    main()
