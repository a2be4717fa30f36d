# needs: gpu torch-cuda alone
# expect: gpu-oom/working-set
"""The forward pass fits, and the gradients do not."""

import torch

free, _ = torch.cuda.mem_get_info()
weights = torch.ones(free * 3 // 10 // 4, device="cuda", requires_grad=True)
loss = weights.exp().sin().sum()
loss.backward()  # CAUSE
