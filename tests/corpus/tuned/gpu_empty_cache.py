# needs: gpu torch-cuda
# expect: note:gpu-starved/host-code
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: torch.cuda.empty_cache() in every step hands the activations' memory back to the driver, and the next step has
# why: to allocate it all again.
import os
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
DEVICE = torch.device(os.environ.get("DEVICE", "cuda"))
SMALL = DEVICE.type == "cpu"
SECONDS = 3 if SMALL else 8
BATCH, WIDTH, DEPTH = (64, 64, 4) if SMALL else (8192, 512, 12)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, h):
        return h + 0.1 * self.down(F.gelu(self.up(h)))


def main():
    dtype = torch.float32 if SMALL else torch.bfloat16
    model = nn.Sequential(*[Residual() for _ in range(DEPTH)], nn.Linear(WIDTH, 16)).to(DEVICE, dtype)
    opt = torch.optim.SGD(model.parameters(), lr=0.01)
    data = torch.randn(8, BATCH, WIDTH, device=DEVICE, dtype=dtype)
    labels = data[:, :, :16].argmax(2)
    step, deadline = 0, float("inf")
    while time.monotonic() < deadline:
        loss = F.cross_entropy(model(data[step % 8]).float(), labels[step % 8])
        loss.backward()
        opt.step()
        opt.zero_grad()
        torch.cuda.empty_cache()  # CAUSE
        if step == 0:
            deadline = time.monotonic() + SECONDS
        step += 1
        if step % 500 == 0:
            print(f"step {step} loss {loss.item():.3f}", flush=True)
    print(f"{step} steps, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
