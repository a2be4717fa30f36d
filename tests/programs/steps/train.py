"""Real PyTorch on the CPU: it trains for three epochs, and evaluates."""

import torch
from torch import nn

torch.set_num_threads(1)
data = list(torch.randn(120, 64, 256))
model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
for _ in range(3):
    for batch in data:  # training
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
with torch.no_grad():
    for index in range(900):  # evaluation
        model(data[index % len(data)]).sum().item()
