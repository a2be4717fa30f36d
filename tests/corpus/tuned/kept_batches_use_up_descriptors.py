# needs: torch
# expect: host-leak/descriptors
# also: gpu-unused
# env: OMP_NUM_THREADS=1
# kept-by: places
# fix: clone
# why: each tensor kept from a loader worker holds a shared-memory descriptor; clone it.
import resource
import time

import torch
from torch import nn

resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))  # the usual limit of a login shell


class Patches(torch.utils.data.Dataset):
    def __len__(self):
        return 40_000

    def __getitem__(self, index):
        return torch.rand(3, 48, 48), torch.tensor([index // 200, index % 200])


@torch.no_grad()
def classify_slide(model):
    places, scores, start = [], [], time.monotonic()
    for patches, coordinates in torch.utils.data.DataLoader(Patches(), batch_size=8, num_workers=1, timeout=5):  # CAUSE
        scores.append(model(patches).softmax(1))
        places.append(coordinates)  # CAUSE
        if len(places) % 200 == 0:
            print(f"{len(places)} batches")
        if time.monotonic() - start > 40:
            break
    return torch.cat(places), torch.cat(scores)


model = nn.Sequential(
    nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 2)
)
torch.save(classify_slide(model.eval()), "slide.pt")
