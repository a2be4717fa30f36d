# expect: gpu-leak/tensor
# why: Validation runs with autograd on and its losses are kept, so each epoch leaves its graphs on the GPU.
# needs: gpu torch-cuda
import time

import torch
from torch import nn

EPOCHS, TRAIN_STEPS, VAL_STEPS = 14, 25, 5


class Regressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(64, 2048)
        self.down = nn.Linear(2048, 1)

    def forward(self, x):
        hidden = torch.tanh(self.up(x))  # CAUSE
        return self.down(hidden)


def main():
    model = Regressor().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    val_x = torch.randn(VAL_STEPS, 2048, 64, device="cuda")
    history = []
    for epoch in range(EPOCHS):
        for _ in range(TRAIN_STEPS):
            x = torch.randn(256, 64, device="cuda")
            loss = nn.functional.mse_loss(model(x), x[:, :1])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            time.sleep(0.04)
        total = 0.0
        for x in val_x:
            total = total + nn.functional.mse_loss(model(x), x[:, :1])  # CAUSE
            time.sleep(0.04)
        history.append(total / VAL_STEPS)
        print(f"epoch {epoch} validation {history[-1].item():.4f}")


if __name__ == "__main__":
    main()
