"""Leaks GPU memory, 20 MiB a second or less, until its input ends or for as many steps as its argument says."""

import os
import select
import sys

import fake_cuda as cuda

cuda.start()
steps, step = int(sys.argv[1]) if sys.argv[1:] else None, 0
print("ready", os.getpid(), flush=True)
while step != steps and not select.select([] if steps else [0], [], [], 0.01)[0]:
    cuda.allocate(200 << 10)  # CAUSE
    cuda.launch(0.01)
    step += 1
cuda.synchronize()
print("finished", step, flush=True)
