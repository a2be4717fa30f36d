# needs: gpu jax
# expect: healthy
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
"""Every old state is kept, but each was donated to the next step and holds no memory."""

import time

import jax
import jax.numpy as jnp

step = jax.jit(lambda x, w: jnp.tanh(x @ w), donate_argnums=0)
state, weights = jnp.ones((8192, 8192)), jnp.eye(8192)
history = []
start = time.monotonic()
while time.monotonic() - start < 5:
    history.append(state)
    state = step(state, weights).block_until_ready()
print(len(history), "steps;", jax.devices()[0].memory_stats()["bytes_in_use"], "bytes in use")
