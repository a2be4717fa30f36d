# needs: torch
# expect: slow/slowdown
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: The whole metrics history is rewritten as indented JSON after every step, so each step takes longer than the
# why: last.
import json
import os
import tempfile
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)


class RunLog:
    def __init__(self, folder):
        self.path = os.path.join(folder, "metrics.json")
        self.rows = []

    def add(self, **row):
        self.rows.append(row)
        with open(self.path, "w") as f:
            json.dump(self.rows, f, indent=2)  # CAUSE


def main(folder):
    model = nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
    opt = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    log = RunLog(folder)
    step, deadline = 0, time.monotonic() + 10
    while time.monotonic() < deadline:
        x = torch.randn(128, 128)
        y = x[:, :10].argmax(1)
        losses = F.cross_entropy(model(x), y, reduction="none")
        opt.zero_grad()
        losses.mean().backward()
        opt.step()
        log.add(step=step, loss=losses.mean().item(), sample_losses=losses.tolist())  # CAUSE
        step += 1
        if step % 50 == 0:
            print(f"step {step} loss {log.rows[-1]['loss']:.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
