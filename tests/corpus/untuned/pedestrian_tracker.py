# needs: torch
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bappearances\b
# why: A new track records its first embedding before it has made its own deque, so the embedding goes into a list
# why: shared by the base class.
import time
from collections import deque

import torch
from torch import nn

torch.set_num_threads(1)


class BaseTrack:
    appearances = []
    age = 0


class Track(BaseTrack):
    def __init__(self, embedding):
        self.smooth = None
        self.observe(embedding)
        self.appearances = deque(maxlen=8)

    def observe(self, embedding):
        unit = embedding / embedding.norm()  # CAUSE
        self.appearances.append(unit)  # CAUSE
        self.smooth = unit if self.smooth is None else self.smooth.lerp(unit, 0.1)
        self.age += 1


class Tracker:
    def __init__(self):
        self.encoder = nn.Linear(32, 8192)
        self.gallery = torch.randn(4000, 8192)
        self.active = []

    @torch.no_grad()
    def step(self, boxes):
        embeddings = self.encoder(boxes)
        self.active = [t for t in self.active if t.age < 3]
        for track, embedding in zip(self.active, embeddings):
            track.observe(embedding)
        self.active += [Track(e) for e in embeddings[len(self.active) :]]
        return int((self.gallery[:200] @ self.active[0].smooth).argmax())


def main():
    tracker = Tracker()
    start, frames = time.monotonic(), 0
    while time.monotonic() - start < 12:
        match = tracker.step(torch.randn(80, 32))
        frames += 1
        time.sleep(max(0, start + frames / 30 - time.monotonic()))
    print("frames", frames, "last match", match)


if __name__ == "__main__":
    main()
