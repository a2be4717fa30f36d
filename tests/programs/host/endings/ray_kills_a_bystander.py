"""Ray's monitor kills the newest worker, which is not the one that leaks."""

import os
import time

import psutil
import ray

memory = psutil.virtual_memory()
os.environ["RAY_memory_usage_threshold"] = str((memory.total - memory.available + 1.6e9) / memory.total)
os.environ["RAY_min_memory_free_bytes"] = "-1"
ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)


@ray.remote
class Learner:
    def __init__(self):
        self.episodes = []

    def step(self):
        self.episodes.append(b"x" * (4_000_000 + len(self.episodes)))  # CAUSE


@ray.remote
class Evaluator:
    def step(self):
        time.sleep(0.025)


actors = [Learner.remote(), Evaluator.remote()]
for _ in range(1500):
    ray.get([actor.step.remote() for actor in actors])
