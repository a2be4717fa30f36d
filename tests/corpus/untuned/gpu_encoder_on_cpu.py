# needs: gpu torch-cuda
# expect: gpu-starved/host-code
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: The frozen encoder is held in a plain dict, so .to(device) misses it and it runs on the CPU in every step.
import os
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
DEVICE = torch.device(os.environ.get("DEVICE", "cuda"))
SMALL = DEVICE.type == "cpu"
SECONDS = 3 if SMALL else 8
BATCH, WIDTH = (32, 128) if SMALL else (512, 1024)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        encoder = nn.Sequential(nn.Linear(256, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.frozen = {"encoder": encoder.eval()}  # kept out of the state dict
        self.head = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, 20))

    def forward(self, x):
        encoder = self.frozen["encoder"]
        with torch.no_grad():
            features = encoder(x.to(encoder[0].weight.device))  # CAUSE
        return self.head(features.to(self.head[0].weight.device))


def main():
    model = Classifier().to(DEVICE)
    opt = torch.optim.AdamW(model.parameters(), lr=1e-3)
    data = torch.randn(16, BATCH, 256, device=DEVICE)
    labels = data[:, :, :20].argmax(2)
    step, deadline = 0, float("inf")
    while time.monotonic() < deadline:
        loss = F.cross_entropy(model(data[step % 16]), labels[step % 16])
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step == 0:
            deadline = time.monotonic() + SECONDS
        step += 1
        if step % 500 == 0:
            print(f"step {step} loss {loss.item():.3f}", flush=True)
    print(f"{step} steps, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
