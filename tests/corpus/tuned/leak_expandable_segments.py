# needs: gpu torch-cuda
# expect: gpu-leak/tensor
# also: gpu-starved
# env: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
"""Features are kept for every step, in a pool of expandable segments."""

import time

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
features = []
start = time.monotonic()
while time.monotonic() - start < 3:
    train()
    features.append(torch.randn(512, 1024, device="cuda"))  # CAUSE
print(f"truth bytes_per_second={len(features) * features[0].nbytes / (time.monotonic() - start):.0f}")
