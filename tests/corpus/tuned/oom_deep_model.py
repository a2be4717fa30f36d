# needs: gpu torch-cuda alone
# expect: gpu-oom/working-set
"""After many small steps, one long batch through a deep model piles up activations from one line. Nothing leaks."""

import torch


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(512, 512)

    def forward(self, values):
        return values + self.layer(values).tanh()  # CAUSE


model = torch.nn.Sequential(*(Block() for _ in range(300))).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
too_many = torch.cuda.mem_get_info()[1] // 400 // 2048
for rows in [4096] * 20 + [too_many]:
    optimizer.zero_grad()
    model(torch.randn(rows, 512, device="cuda")).mean().backward()
    optimizer.step()
