import torch
from steps import steps


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        return torch.full((50_000,), float(index))


torch.set_num_threads(1)
batches = iter(torch.utils.data.DataLoader(Images(), batch_size=4, num_workers=2))
kept = []
for _ in steps(7, 25):
    batch = next(batches)  # CAUSE
    batch.sum()
    kept.append(batch)
