# needs: gpu torch-cuda
# expect: healthy
"""The model waits on the GPU between evaluations, which a scheduler starts."""

import sched

import torch

model = torch.nn.Linear(4096, 4096).cuda()


def evaluate():
    with torch.no_grad():
        model(torch.randn(8192, 4096, device="cuda")).sum().item()


scheduler = sched.scheduler()
for turn in range(3):
    scheduler.enter(6 * turn, 0, evaluate)
scheduler.run()
