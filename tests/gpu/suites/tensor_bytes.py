"""Trains, prints memory_allocated(), and dies at once, so that the recording ends on just that state."""

import os
import signal

import torch

model = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True).cuda()
optimizer = torch.optim.AdamW(model.parameters())
kept = []
for length in range(17, 60):
    output = model(torch.randn(7, length, 512, device="cuda"))
    output.square().mean().backward()
    optimizer.step()
    kept.append(output.detach()[:, : length // 3].clone())
    if length % 10 == 0:
        del kept[::2]
        torch.cuda.empty_cache()
print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
