"""Trains on batches padded to their longest sequence, until one sequence is very long."""

import torch
from torch import nn

torch.set_default_device("cuda")
torch.set_float32_matmul_precision("high")
model = nn.Sequential(*(nn.TransformerEncoderLayer(2048, 16, 8192, batch_first=True) for _ in range(12)))
optimizer = torch.optim.AdamW(model.parameters())

for length in [256, 320, 288, 384, 256, 352, 8192]:
    batch = torch.randn(16, length, 2048)
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"length {length}: loss {loss.item():.3f}")
