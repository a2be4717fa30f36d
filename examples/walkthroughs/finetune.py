"""Trains on the CPU, on batches padded to their longest sequence, until one sequence is very long."""

import torch
from torch import nn

encoder = nn.Sequential(*(nn.TransformerEncoderLayer(128, 4, 512, batch_first=True) for _ in range(6)))
optimizer = torch.optim.AdamW(encoder.parameters())

for length in [64, 80, 72, 96, 1500]:
    batch = torch.randn(8, length, 128)
    loss = encoder(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
