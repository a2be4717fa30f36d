# expect: healthy
# why: The attention cache grows and decoding slows within each prompt, and the cache is dropped between prompts.
# needs: torch-cpu
import time

import torch
from torch import nn

PROMPTS, BATCH, WIDTH = (150, 180, 160, 200), 128, 512


@torch.inference_mode()
def generate(project, length):
    token = torch.randn(BATCH, 1, WIDTH)
    cache = token
    for _ in range(length):
        query = project(token)
        token = torch.tanh((query @ cache.transpose(1, 2)).softmax(-1) @ cache + query)
        cache = torch.cat([cache, token], dim=1)
        time.sleep(0.008)
    return float(token.mean())


def main():
    torch.set_num_threads(1)
    project = nn.Linear(WIDTH, WIDTH)
    for length in PROMPTS:
        print(f"{length} tokens, mean {generate(project, length):.4f}")
    print(f"truth steps={sum(PROMPTS)}")


if __name__ == "__main__":
    main()
