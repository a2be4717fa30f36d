"""One buffer grows by realloc, so no block of it lives long."""

from steps import steps

log = bytearray()
for _ in steps():
    log.extend(b"x" * 400_000)  # CAUSE
