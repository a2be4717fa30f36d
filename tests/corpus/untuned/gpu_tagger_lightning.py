# needs: gpu torch-cuda lightning torchmetrics
# expect: gpu-leak/*
# also: gpu-unused gpu-starved
# kept-by: \btrain_ap\b|\bpreds\b
# why: The average-precision metric is updated all through training and never reset, so its list states keep every
# why: prediction and target on the device.
import os
import time

import lightning as L
import torch
from torch import nn
from torchmetrics.classification import MultilabelAveragePrecision

torch.set_num_threads(1)
DEVICE = os.environ.get("DEVICE", "cuda")
BATCH, WIDTH, TAGS = (256, 128, 128) if DEVICE == "cpu" else (16384, 4096, 64)


class Tagger(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, TAGS)
        )
        self.register_buffer("documents", torch.randn(BATCH * 2, WIDTH), persistent=False)
        self.train_ap = MultilabelAveragePrecision(num_labels=TAGS, validate_args=False)
        self.next_score, self.last_loss = 0.0, None

    def training_step(self, rows, index):
        x = self.documents[rows]
        tags = (x[:, :TAGS] > 1).int()  # CAUSE
        logits = self.net(x)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, tags.float())
        self.last_loss = loss.item()
        if time.monotonic() >= self.next_score:
            self.train_ap.update(logits.detach().sigmoid(), tags)  # CAUSE
            self.next_score = time.monotonic() + 0.08
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


def row_batches():
    while True:
        yield torch.randint(BATCH * 2, (BATCH,))


def main():
    model = Tagger()
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=-1,
        max_time={"seconds": 12},
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, train_dataloaders=row_batches())
    print("steps", trainer.global_step, "loss", round(model.last_loss, 4))


if __name__ == "__main__":
    main()
