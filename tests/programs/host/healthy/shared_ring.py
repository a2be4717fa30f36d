"""One shared segment is touched bit by bit, as Ray's object store is."""

import mmap

from steps import steps

ring = mmap.mmap(-1, 1 << 30)
for _ in steps():
    ring.write(b"x" * 400_000)
