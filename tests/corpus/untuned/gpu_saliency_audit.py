# needs: gpu torch-cuda
# expect: gpu-leak/*
# also: gpu-unused gpu-starved
# kept-by: _forward_hooks
# why: Each explainer registers a forward hook and never removes it, so the layer's hook table keeps every explainer
# why: and the activation it captured.
import os
import time

import torch
from torch import nn

torch.set_num_threads(1)
DEVICE = os.environ.get("DEVICE", "cuda")
BATCH, SIDE, WIDTH = (4, 32, 32) if DEVICE == "cpu" else (128, 128, 128)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, WIDTH, 3, padding=1), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, stride=2, padding=1), nn.ReLU()
        )
        self.neck = nn.Conv2d(WIDTH, 512, 3, padding=1)
        self.head = nn.Linear(512, 10)

    def forward(self, x):
        return self.head(self.neck(self.stem(x)).relu().mean((2, 3)))


class Explainer:
    def __init__(self, model):
        self.model, self.activation = model, None
        model.neck.register_forward_hook(self.capture)  # CAUSE

    def capture(self, module, inputs, output):
        if self.activation is None:
            self.activation = output.detach().clone()  # CAUSE

    def heatmap(self, image):
        label = self.model(image).argmax(1)
        return torch.einsum("bchw,bc->bhw", self.activation, self.model.head.weight[label]).relu()


@torch.no_grad()
def main():
    model = Classifier().to(DEVICE).eval()
    images = torch.randn(BATCH * 16, 3, SIDE, SIDE, device=DEVICE)
    model(images[:BATCH]).sum().item()
    start, focus = time.monotonic(), []
    while time.monotonic() - start < 12:
        batch = images[torch.randint(len(images), (BATCH,), device=DEVICE)]
        doubtful = model(batch).softmax(1).amax(1).argmin().item()
        if time.monotonic() - start > len(focus) * 0.1:
            focus.append(Explainer(model).heatmap(batch[doubtful : doubtful + 1]).mean().item())
    print("explained", len(focus))


if __name__ == "__main__":
    main()
