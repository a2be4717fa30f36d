"""Reading through a mapped file raises the resident size, with pages that the kernel can drop."""

import mmap
import tempfile

from steps import steps

with tempfile.TemporaryFile(dir=".") as file:
    file.truncate(100_000_000)
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    for _ in steps():
        data.read(400_000)
