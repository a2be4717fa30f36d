# expect: healthy
# why: Each persistent worker caches decoded images of a fixed data set, so growth halves each epoch and dies out.
# needs: torch-cpu
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

EPOCHS, BATCH, IMAGES = 9, 16, 1280


class CachedImages(Dataset):
    def __init__(self):
        self.decoded = {}

    def __len__(self):
        return IMAGES

    def __getitem__(self, index):
        if index not in self.decoded:
            self.decoded[index] = torch.rand(3, 96, 96, generator=torch.Generator().manual_seed(index))
        return self.decoded[index], index % 10


def main():
    torch.set_num_threads(1)
    loader = DataLoader(CachedImages(), batch_size=BATCH, shuffle=True, num_workers=2, persistent_workers=True)
    model = nn.Sequential(nn.Conv2d(3, 8, 8, stride=8), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 144, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            time.sleep(0.02)
        print(f"epoch {epoch} loss {loss.item():.3f}")
    print(f"truth steps={EPOCHS * IMAGES // BATCH}")


if __name__ == "__main__":
    main()
