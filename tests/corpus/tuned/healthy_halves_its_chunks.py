# needs: gpu torch-cuda alone
# expect: healthy
"""Each search starts with a chunk that does not fit, and halves it until it does."""

import torch

keys = torch.randn(200_000, 256, device="cuda")
for _ in range(6):
    queries, chunk = torch.randn(400_000, 256, device="cuda"), 400_000
    while True:
        try:
            nearest = [(part @ keys.T).argmax(1) for part in queries.split(chunk)]
            break
        except torch.OutOfMemoryError:
            chunk //= 2
print(len(torch.cat(nearest)))
