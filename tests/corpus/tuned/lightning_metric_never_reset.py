# needs: gpu torch-cuda lightning torchmetrics
# expect: gpu-leak/tensor
# kept-by: train_precision\.(preds|target)
# fix: reset
# why: the exact average precision stores every prediction, and nothing resets it.
import lightning as L
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import nn
from torchmetrics.classification import BinaryAveragePrecision

BATCH = 16
SIDE = 256
SECONDS = 9


class Segmenter(L.LightningModule):
    def __init__(self):
        super().__init__()
        body = [m for _ in range(8) for m in (nn.Conv2d(96, 96, 3, padding=1), nn.BatchNorm2d(96), nn.ReLU())]
        self.net = nn.Sequential(nn.Conv2d(1, 96, 3, padding=1), *body, nn.Conv2d(96, 1, 1))
        self.train_precision = BinaryAveragePrecision()  # CAUSE

    def training_step(self, batch, index):
        tiles = batch[0].float() / 255
        masks = (tiles > 0.7).long()  # CAUSE
        logits = self.net(tiles)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, masks.float())
        self.train_precision.update(logits.detach().sigmoid(), masks)  # CAUSE
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 1e-3)


def main():
    tiles = torch.randint(0, 256, (BATCH * 40, 1, SIDE, SIDE), dtype=torch.uint8)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(tiles), BATCH, shuffle=True, pin_memory=True)
    model = Segmenter()
    trainer = L.Trainer(
        max_time={"seconds": SECONDS},
        max_epochs=-1,
        devices=1,
        enable_checkpointing=False,
        logger=L.pytorch.loggers.CSVLogger("logs"),
        log_every_n_steps=20,
        plugins=[LightningEnvironment()],
    )
    trainer.fit(model, loader)
    trainer.save_checkpoint("last.ckpt")
    print("epochs:", trainer.current_epoch, "steps:", trainer.global_step)


main()
