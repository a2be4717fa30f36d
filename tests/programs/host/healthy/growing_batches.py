"""Scratch space grows with the sequence length, and is freed at each step."""

from steps import steps

for step in steps(5, 10):
    len(b"x" * (34_000_000 + step * 1_000_000))
