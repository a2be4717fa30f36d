# needs: torch
# expect: healthy
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: The context length is ramped from 32 to 256 tokens on purpose, so later steps do more model work.
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
VOCAB, WIDTH, SHORTEST, LONGEST, BUDGET = 256, 96, 32, 256, 10


class CharModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCAB, WIDTH)
        self.positions = nn.Embedding(LONGEST, WIDTH)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 256, dropout=0.0, batch_first=True) for _ in range(2)
        )
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, ids):
        h = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        for block in self.blocks:
            h = block(h, src_mask=mask, is_causal=True)
        return self.head(h)


def main():
    text = torch.randint(VOCAB, (2000,)).repeat(20)
    model = CharModel()
    opt = torch.optim.AdamW(model.parameters(), lr=1e-3)
    step, start = 0, time.monotonic()
    while (progress := (time.monotonic() - start) / BUDGET) < 1:
        length = SHORTEST + 16 * round(progress * (LONGEST - SHORTEST) / 16)
        ids = text[torch.randint(len(text) - length - 1, (6, 1)) + torch.arange(length + 1)]
        loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        opt.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        opt.step()
        step += 1
        if step % 50 == 0:
            print(f"step {step} context {length} loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
