# needs: torch
# expect: healthy
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Clips are sorted from short to long, so both feature extraction and the model take longer late in the epoch, in
# why: step with the input.
import random

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

torch.set_num_threads(1)
CLIPS = 1800


class Clips(Dataset):
    def __init__(self):
        rng = random.Random(3)
        self.lengths = sorted(rng.randint(4000, 48000) for _ in range(CLIPS))
        self.window = torch.hann_window(256)

    def __len__(self):
        return len(self.lengths)

    def __getitem__(self, i):
        word = i % 8
        wave = torch.sin(torch.arange(self.lengths[i]) * 0.1 * (word + 1)) + torch.randn(self.lengths[i])
        spectrum = torch.stft(wave, 256, 128, window=self.window, return_complex=True)
        return spectrum.abs().log1p().T, word


def collate(items):
    frames, words = zip(*items)
    x = nn.utils.rnn.pad_sequence(frames, batch_first=True).transpose(1, 2)
    return F.pad(x, (0, -x.shape[2] % 32)), torch.tensor(words)


def main():
    model = nn.Sequential(
        nn.Conv1d(129, 128, 5, padding=2),
        nn.ReLU(),
        nn.Conv1d(128, 128, 5, padding=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(128, 8),
    )
    opt = torch.optim.Adam(model.parameters(), lr=1e-4)
    for step, (x, y) in enumerate(DataLoader(Clips(), batch_size=12, collate_fn=collate)):
        loss = F.cross_entropy(model(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step % 50 == 0:
            print(f"step {step} frames {x.shape[2]} loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
