"""Real PyTorch on the CPU, with a curriculum: its steps take ever longer because its inputs grow."""

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 256))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(200):
    error = model(torch.randn(64 + 12 * step, 256)).square()
    optimizer.zero_grad()
    error.mean().backward()
    optimizer.step()
