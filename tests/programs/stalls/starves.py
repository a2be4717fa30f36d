"""Each function leaves the fake GPU mostly idle in one way, and its name marks the line where the time goes."""

import os
import queue
import sys
import threading
import time

import fake_cuda


def steps():
    start = time.monotonic()
    while time.monotonic() - start < 5.6:
        yield


class Images:
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        time.sleep(0.02)  # slow_loader
        return index


def slow_loader():
    import torch

    batches = torch.utils.data.DataLoader(Images(), 4, num_workers=2, multiprocessing_context="fork")
    for _ in zip(steps(), batches):  # the wait of slow_loader.
        fake_cuda.launch()


def slow_producer():
    batches = queue.Queue(1)

    def produce():
        while True:
            batches.put(sum(range(3_000_000)))  # slow_producer

    threading.Thread(target=produce, daemon=True).start()
    for _ in steps():
        batches.get()
        fake_cuda.launch()


def recompiles():
    import fake_jax

    array = fake_jax.device_put(1024)
    for _ in steps():
        fake_jax.Program(1024)(array)  # recompiles


def host_work():
    for _ in steps():
        sum(range(2_000_000))  # host_work
        fake_cuda.launch()


def crowded():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for _ in range(3):
        if os.fork() == 0:
            for _ in steps():
                pass
            os._exit(0)
    host_work()


def paced():
    for _ in steps():
        time.sleep(0.05)
        fake_cuda.launch()


def busy_gpu():
    for _ in steps():
        fake_cuda.launch(0.2)
        sum(range(500_000))
        fake_cuda.synchronize()


fake_cuda.start()
fake_cuda.allocate(1 << 20)
globals()[sys.argv[1]]()
