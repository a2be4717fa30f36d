import torch


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return 1 // (index - 5)  # CAUSE


for _ in torch.utils.data.DataLoader(Samples(), num_workers=2, multiprocessing_context="fork"):  # AGAIN
    pass
