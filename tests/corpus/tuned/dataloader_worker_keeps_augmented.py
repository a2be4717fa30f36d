# expect: host-leak/native-heap
# why: The dataset keeps every augmented image for mixing but uses only the last eight, so persistent workers grow.
# needs: torch-cpu
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

EPOCHS, BATCH, IMAGES = 8, 8, 640


class MixedImages(Dataset):
    def __init__(self):
        self.previous = []

    def __len__(self):
        return IMAGES

    def __getitem__(self, index):
        image = torch.rand(3, 80, 80)  # CAUSE
        self.previous.append(image)
        recent = self.previous[-8:]
        return 0.8 * image + 0.2 * recent[index % len(recent)], index % 10


def main():
    torch.set_num_threads(1)
    loader = DataLoader(MixedImages(), batch_size=BATCH, shuffle=True, num_workers=2, persistent_workers=True)
    model = nn.Sequential(nn.Conv2d(3, 8, 8, stride=8), nn.ReLU(), nn.Flatten(), nn.Linear(800, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            time.sleep(0.025)
        print(f"epoch {epoch} loss {loss.item():.3f}")
    print(f"truth steps={EPOCHS * IMAGES // BATCH}")


if __name__ == "__main__":
    main()
