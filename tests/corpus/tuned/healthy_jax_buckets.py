# needs: gpu jax
# expect: healthy
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
"""Pads its batches to a few lengths, so it compiles a few times and keeps one mask for each."""

import functools
import random
import time

import jax
import jax.numpy as jnp


@functools.cache
def mask(length):
    return jnp.tril(jnp.ones((length, length)))


@jax.jit
def step(tokens, allowed):
    return jax.lax.fori_loop(0, 20, lambda _, x: jnp.tanh(allowed @ x), tokens).mean()


random.seed(1)
start = time.monotonic()
while time.monotonic() - start < 14:
    length = 1024 * random.randint(2, 5)
    step(jnp.ones((length, 1024)), mask(length)).block_until_ready()
