# needs: torch
# expect: healthy
# also: gpu-unused
# env: GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1
# why: Each new token attends to all earlier ones, so decoding steps lengthen as the context grows, even with a key-
# why: value cache.
import time

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)
VOCAB, WIDTH, HEADS, LAYERS, BATCH, LIMIT = 512, 128, 4, 2, 8, 6000


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 512), nn.GELU(), nn.Linear(512, WIDTH))
        self.register_buffer("cache", torch.zeros(2, BATCH, HEADS, LIMIT, WIDTH // HEADS))

    def forward(self, h, position):
        q, k, v = self.qkv(self.norm(h)).view(BATCH, 3, HEADS, -1).unbind(1)
        self.cache[0, :, :, position] = k
        self.cache[1, :, :, position] = v
        keys, values = self.cache[:, :, :, : position + 1]
        h = h + F.scaled_dot_product_attention(q.unsqueeze(2), keys, values).reshape(BATCH, WIDTH)
        return h + self.mlp(h)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, VOCAB)

    def forward(self, token, position):
        h = self.embed(token)
        for block in self.blocks:
            h = block(h, position)
        return self.head(h)


@torch.no_grad()
def main():
    model = Decoder().eval()
    out = torch.zeros(BATCH, LIMIT + 1, dtype=torch.long)
    deadline = time.monotonic() + 10.5
    for position in range(LIMIT):
        logits = model(out[:, position], position)
        out[:, position + 1] = torch.multinomial(logits.softmax(-1), 1).squeeze(1)
        if position % 500 == 0:
            print(f"{position} tokens", flush=True)
        if time.monotonic() > deadline:
            break


if __name__ == "__main__":
    main()
