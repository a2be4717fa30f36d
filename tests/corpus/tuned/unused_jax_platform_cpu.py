# needs: gpu jax
# expect: gpu-unused/devices-hidden
import os
import time

os.environ["JAX_PLATFORMS"] = "cpu"
import jax
import jax.numpy as jnp

step = jax.jit(lambda x: jnp.tanh(x @ x))
state = jnp.ones((1024, 1024))
start = time.monotonic()
while time.monotonic() - start < 3:
    state = step(state).block_until_ready()  # CAUSE
