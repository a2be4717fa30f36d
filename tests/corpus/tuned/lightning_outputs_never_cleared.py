# expect: host-leak/native-heap
# why: Validation outputs are collected for the end of the epoch, and the list is never cleared.
# needs: torch-cpu lightning
import time

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Tagger(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 8192))
        self.outputs = []

    def training_step(self, batch, batch_idx):
        time.sleep(0.02)
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, batch_idx):
        time.sleep(0.02)
        self.outputs.append(self.net(batch[0]).softmax(1))  # CAUSE

    def on_validation_epoch_end(self):
        self.log("confidence", torch.stack([p.amax(1).mean() for p in self.outputs]).mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def loader(batches):
    rows = batches * 64
    return DataLoader(TensorDataset(torch.randn(rows, 32), torch.randint(8192, (rows,))), batch_size=64)


def main():
    torch.set_num_threads(1)
    trainer = lightning.Trainer(
        max_epochs=14, accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False
    )
    trainer.fit(Tagger(), loader(30), loader(12))


if __name__ == "__main__":
    main()
