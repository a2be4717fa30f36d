# needs: gpu jax
# expect: gpu-oom/working-set
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
"""The live arrays outgrow JAX's share of the GPU."""

import jax
import jax.numpy as jnp

size = jax.devices()[0].memory_stats()["bytes_limit"] * 4 // 10 // 4
double = jax.jit(lambda x: x * 2)
first = jnp.ones(size)
second = double(first)
third = double(second).block_until_ready()  # CAUSE
