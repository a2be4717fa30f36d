"""Two forked workers share their parent's 300 MiB, and each keeps 3.2 MiB more a second."""

import os
import time

SHARED = b"x" * (300 << 20)

for _ in range(2):
    if os.fork() == 0:
        kept = []
        for _ in range(400):
            kept.append(b"y" * 167_000)
            time.sleep(0.05)
        os._exit(0)
print("ready", flush=True)
os.wait()
os.wait()
