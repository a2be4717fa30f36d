# needs: gpu torch-cuda
# expect: gpu-starved/input-pipeline
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Every sample is median-filtered in NumPy by a single DataLoader worker, so the GPU waits for each batch.
import os
import time

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn
from torch.utils.data import DataLoader, Dataset

torch.set_num_threads(1)
DEVICE = torch.device(os.environ.get("DEVICE", "cuda"))
SMALL = DEVICE.type == "cpu"
SECONDS = 3 if SMALL else 8
BATCH, SIDE, WIDTH = (8, 32, 8) if SMALL else (32, 96, 64)


class Scans(Dataset):
    def __len__(self):
        return 200_000

    def __getitem__(self, i):
        raw = np.random.default_rng(i).random((SIDE + 4, SIDE + 4), dtype=np.float32)
        clean = np.median(sliding_window_view(raw, (5, 5)), axis=(2, 3))  # CAUSE
        return torch.from_numpy(clean).unsqueeze(0), i % 6


def main():
    model = nn.Sequential(
        nn.Conv2d(1, WIDTH, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(WIDTH, 2 * WIDTH, 3, 2, 1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(2 * WIDTH, 6),
    ).to(DEVICE)
    opt = torch.optim.AdamW(model.parameters(), lr=1e-3)
    loader = DataLoader(Scans(), batch_size=BATCH, shuffle=True, num_workers=1, pin_memory=not SMALL)  # CAUSE
    step, deadline = 0, float("inf")
    for x, y in loader:  # CAUSE
        x, y = x.to(DEVICE, non_blocking=True), y.to(DEVICE, non_blocking=True)
        loss = F.cross_entropy(model(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step == 0:
            deadline = time.monotonic() + SECONDS
        step += 1
        if time.monotonic() > deadline:
            break
    print(f"{step} steps, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
