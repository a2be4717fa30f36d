import torch

images = [torch.zeros(2_000_000)] * 64
for _ in torch.utils.data.DataLoader(images, batch_size=4, num_workers=1, timeout=5):
    pass
