"""Feeds the GPU from a thread. The thread dies on a bad sample, and the training loop waits for it forever."""

import queue
import threading

import torch

batches = queue.Queue(4)


def load():
    for size in ["4096"] * 200 + ["n/a"]:
        batches.put(torch.randn(int(size), 4096, device="cuda"))


model = torch.nn.Linear(4096, 4096, device="cuda")
threading.Thread(target=load, daemon=True).start()
while True:
    batch = batches.get()
    model(batch).sum().backward()
