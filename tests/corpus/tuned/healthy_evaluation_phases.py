# needs: gpu torch-cuda
# expect: healthy
"""Each evaluation collects its predictions, and the run ends with one."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)


def train(rows=4096):
    loss = model(torch.randn(rows, 1024, device="cuda")).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    torch.cuda.synchronize()
    return loss.detach()


train()
for _ in range(3):
    for _ in range(100):
        train()
    predictions = []
    with torch.no_grad():
        for _ in range(300):
            predictions.append(model(torch.randn(4096, 1024, device="cuda"))[:256].clone())
    torch.cuda.synchronize()
