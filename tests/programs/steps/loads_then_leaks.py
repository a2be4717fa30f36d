import time

shards, kept = [], []
for _ in range(40):
    shards.append(b"x" * (8 << 20))
    time.sleep(0.06)
for step in range(400):
    kept.append(shards[step % 40][: 256 << 10])  # CAUSE
    time.sleep(0.012)
