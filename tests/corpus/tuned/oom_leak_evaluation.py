# needs: gpu torch-cuda alone
# expect: gpu-oom/leak
"""Training is healthy, but the evaluation adds up its losses with their graphs."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)


def next_loss():
    batch = torch.randn(8192, 1024, device="cuda")
    return (model(batch) - batch).square().mean()  # CAUSE


for _ in range(200):
    optimizer.zero_grad()
    next_loss().backward()
    optimizer.step()
total = 0
while True:
    total += next_loss()
