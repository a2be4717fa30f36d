"""Garbage in cycles piles up until the collector runs."""

import gc

from steps import steps

gc.disable()
for step in steps(5.8):
    node = {"payload": bytes([step % 251]) * 1_000_000}
    node["self"] = node
    if step % 75 == 74:
        gc.collect()
