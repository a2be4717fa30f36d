# expect: healthy
# why: Memory rises while the data set loads and while one evaluation gathers its scores, and is flat in training.
# needs: torch-cpu
import random
import time

import torch
from torch import nn


def main():
    torch.set_num_threads(1)
    shards = []
    for _ in range(100):
        shards.append(torch.randn(2048, 384))
        time.sleep(0.06)
    model = nn.Sequential(nn.Linear(384, 64), nn.ReLU(), nn.Linear(64, 500))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(500):
        x = random.choice(shards[:75])[torch.randint(2048, (128,))]
        loss = nn.functional.cross_entropy(model(x), x[:, :10].argmax(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        time.sleep(0.02)
    scores = []
    with torch.no_grad():
        for x in shards[75:]:
            scores.append(model(x))
            time.sleep(0.1)
    print("mean top score", float(torch.cat(scores).amax(1).mean()))


if __name__ == "__main__":
    main()
