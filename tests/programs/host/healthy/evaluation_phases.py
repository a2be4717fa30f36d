"""Each phase allocates once, more than the one before."""

from steps import steps

held = []
for step in steps():
    if step % 80 == 0:
        held.append(b"x" * (20_000_000 + step * 100_000))
