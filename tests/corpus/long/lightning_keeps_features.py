# expect: host-leak/native-heap
# also: gpu-unused
# why: every training step keeps its features for a plot; the validations and the test at the end keep nothing
# needs: torch lightning
# env: OMP_NUM_THREADS=1
import time

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

SECONDS = 755
EPOCH_BATCHES, VALIDATION_BATCHES, TEST_BATCHES = 250, 25, 120
BATCH, INPUTS, FEATURES, CLASSES = 48, 64, 1024, 10


class SlowBatches(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(0.25)
        inputs = torch.randn(BATCH, INPUTS)
        return inputs, inputs[:, :CLASSES].argmax(dim=1)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(INPUTS, FEATURES), nn.ReLU())
        self.head = nn.Linear(FEATURES, CLASSES)
        self.features = []

    def training_step(self, batch, _):
        features = self.body(batch[0])
        self.features.append(features.detach().clone())  # CAUSE
        loss = nn.functional.cross_entropy(self.head(features), batch[1])
        self.log("loss", loss)
        return loss

    def accuracy(self, batch):
        return (self.head(self.body(batch[0])).argmax(dim=1) == batch[1]).float().mean()

    def validation_step(self, batch, _):
        self.log("validation_accuracy", self.accuracy(batch))

    def test_step(self, batch, _):
        self.log("test_accuracy", self.accuracy(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def loader(batches):
    return DataLoader(SlowBatches(batches), batch_size=None)


model = Classifier()
trainer = lightning.Trainer(
    accelerator="cpu",
    max_epochs=-1,
    max_time={"seconds": SECONDS},
    logger=lightning.pytorch.loggers.CSVLogger("logs"),
    enable_progress_bar=False,
)
trainer.fit(model, loader(EPOCH_BATCHES), loader(VALIDATION_BATCHES))
trainer.test(model, loader(TEST_BATCHES))
print(f"truth steps={trainer.global_step}")
print(f"truth bytes_per_step={model.features[0].nbytes}")
