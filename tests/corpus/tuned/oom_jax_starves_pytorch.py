# needs: gpu torch-cuda jax alone
# expect: gpu-oom/cache-starved
"""JAX's reservation leaves PyTorch too little."""

import jax.numpy as jnp
import torch

observations = jnp.ones((1024, 1024)).block_until_ready()
total = torch.cuda.mem_get_info()[1]
print(f"truth cached_bytes={total * 3 // 4}")
replay = torch.ones(total // 3, dtype=torch.uint8, device="cuda")  # CAUSE
