# needs: gpu jax
# expect: gpu-oom/oversized-request
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
import jax
import jax.numpy as jnp

outer = jax.jit(lambda x: x[:, None] * x[None, :])
points = jnp.ones(300_000)
print(f"truth requested_bytes={points.size**2 * 4}")
outer(points).block_until_ready()  # CAUSE
