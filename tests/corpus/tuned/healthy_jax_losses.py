# needs: gpu jax
# expect: healthy
# also: gpu-starved
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
"""A scalar is kept for each step, and with it one of JAX's events."""

import time

import jax
import jax.numpy as jnp

step = jax.jit(lambda x, w: (jnp.tanh(x @ w), x.mean()))
state, weights = jnp.ones((4096, 4096)), jnp.eye(4096)
losses = [step(state, weights)[1]]
start = time.monotonic()
while time.monotonic() - start < 3:
    state, loss = step(state, weights)
    losses.append(loss.block_until_ready())
