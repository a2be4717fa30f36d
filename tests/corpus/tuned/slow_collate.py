# needs: gpu torch-cuda alone
# expect: gpu-starved/input-pipeline
"""The samples are cheap, but the worker pads them element by element."""

import time

import torch


def pad(samples):
    batch = torch.zeros(len(samples), 256)
    for row, sample in enumerate(samples):
        for column, value in enumerate(sample):
            batch[row, column] = value
    return batch


loader = torch.utils.data.DataLoader([[1.0] * 200] * 100_000, batch_size=64, num_workers=1, collate_fn=pad)
model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
model(torch.zeros(1, 256, device="cuda")).sum().backward()
start = time.monotonic()
for batch in loader:
    optimizer.zero_grad()
    model(batch.cuda()).mean().backward()
    optimizer.step()
    if time.monotonic() - start > 9:
        break
