# needs: gpu torch-cuda alone
# expect: stalled/gpu-wait
# stop-after: 6
import torch

loss = torch.ones(8, device="cuda").sum()
loss.item()
torch.cuda._sleep(240_000_000_000)
print("ready")
loss.item()  # CAUSE
