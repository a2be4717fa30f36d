"""A replay buffer that was allocated whole becomes resident as it is written."""

import mmap

from steps import steps

buffer = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)
for _ in steps():
    buffer.write(b"x" * 400_000)
