# needs: gpu torch-cuda alone
# expect: gpu-oom/leak
"""A forward hook that was meant for one look at the features is never removed."""

import torch

model = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 3), torch.nn.ReLU(), torch.nn.Conv2d(64, 3, 3)).cuda()
features = []


def keep(module, inputs, output):
    features.append(output.detach().clone())  # CAUSE


model[1].register_forward_hook(keep)
optimizer = torch.optim.Adam(model.parameters())
while True:
    optimizer.zero_grad()
    model(torch.randn(32, 3, 192, 192, device="cuda")).square().mean().backward()
    optimizer.step()
