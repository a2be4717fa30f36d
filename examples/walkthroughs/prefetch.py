"""Loads batches on a thread. The thread dies on a bad sample, and the training loop waits for it forever."""

import queue
import threading

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
batches = queue.Queue(4)


def load():
    for size in ["256"] * 200 + ["n/a"]:
        batches.put(torch.randn(int(size), 256))


model = torch.nn.Linear(256, 256, device=device)
threading.Thread(target=load, daemon=True).start()
while True:
    batch = batches.get()
    model(batch.to(device)).sum().backward()
