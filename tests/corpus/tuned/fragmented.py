# needs: gpu torch-cuda
# expect: gpu-oom/fragmentation
import torch

free, _ = torch.cuda.mem_get_info()
segment = free // 12
blocks = [torch.empty(segment, dtype=torch.uint8, device="cuda") for _ in range(11)]
del blocks
pairs = [
    [torch.ones(segment * share // 100, dtype=torch.uint8, device="cuda") for share in (70, 29)] for _ in range(11)
]
small = [pair[1] for pair in pairs]
del pairs
print(f"truth requested_bytes={2 * segment}")
print(f"truth cached_bytes={torch.cuda.memory_reserved() - torch.cuda.memory_allocated()}")
torch.ones(2 * segment, dtype=torch.uint8, device="cuda")  # CAUSE
