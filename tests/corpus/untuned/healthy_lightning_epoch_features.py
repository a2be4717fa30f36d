# expect: healthy
# why: Features pile up during each of four long epochs and are cleared when the epoch ends.
# needs: torch-cpu lightning
import time

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class AutoEncoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(32, 4096)
        self.decoder = nn.Linear(4096, 32)
        self.codes = []

    def training_step(self, batch, batch_idx):
        code = self.encoder(batch[0]).relu()
        self.codes.append(code.detach())
        time.sleep(0.022)
        return nn.functional.mse_loss(self.decoder(code), batch[0])

    def on_train_epoch_end(self):
        self.log("sparsity", sum(float((code == 0).float().mean()) for code in self.codes) / len(self.codes))
        self.codes.clear()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-4)


def main():
    torch.set_num_threads(1)
    trainer = lightning.Trainer(
        max_epochs=4, accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False
    )
    trainer.fit(AutoEncoder(), DataLoader(TensorDataset(torch.randn(160 * 64, 32)), batch_size=64))
    print(f"truth steps={trainer.global_step}")


if __name__ == "__main__":
    main()
