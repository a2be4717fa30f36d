import torch

torch.set_num_threads(1)
model = torch.nn.Linear(256, 256)
optimizer = torch.optim.AdamW(model.parameters())


def train_step(passes):
    optimizer.zero_grad()
    while True:
        model(torch.randn(256, 256)).square().mean().backward()
        passes -= 1
        if not passes:
            optimizer.step()
            return


for step in range(150):  # steps
    train_step(4 + step % 3)
    drift = model.weight.detach().abs().sum()
