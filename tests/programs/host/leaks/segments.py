"""Segments are closed and never unlinked, so no process has them resident."""

from multiprocessing import shared_memory

from steps import steps

names = []
for _ in steps():
    segment = shared_memory.SharedMemory(create=True, size=400_000)  # CAUSE
    segment.buf[:400_000] = b"x" * 400_000
    segment.close()
    names.append(segment.name)
for name in names:
    shared_memory.SharedMemory(name).unlink()
