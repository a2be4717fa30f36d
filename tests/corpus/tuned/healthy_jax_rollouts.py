# needs: gpu jax
# expect: healthy
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
"""A rollout is collected and dropped, again and again."""

import time

import jax
import jax.numpy as jnp

step = jax.jit(lambda x, w: jnp.tanh(x @ w))
observe = jax.jit(lambda x: x[:16] * 2)
state, weights = jnp.ones((8192, 8192)), jnp.eye(8192)
observe(step(state, weights)).block_until_ready()
for seconds in (1, 1, 2.2):
    rollout = []
    start = time.monotonic()
    while time.monotonic() - start < seconds:
        state = step(state, weights).block_until_ready()
        rollout.append(observe(state))
