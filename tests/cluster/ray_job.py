"""An actor keeps every batch."""

import time

import ray


@ray.remote
class Learner:
    def __init__(self):
        self.kept = []

    def step(self):
        self.kept.append(b"x" * (2_000_000 + len(self.kept)))  # CAUSE


ray.init(address="127.0.0.1:6379")
learner = Learner.remote()
for _ in range(300):
    ray.get(learner.step.remote())
    time.sleep(0.05)
