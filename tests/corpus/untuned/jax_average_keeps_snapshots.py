# expect: gpu-leak/tensor
# why: Every step's weights stay on the device although only the last five are averaged.
# needs: gpu jax
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
import os
import time

import jax
import jax.numpy as jnp
import numpy as np

# The pool grows on demand, which keeps the job small on a shared card.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
STEPS = 380


@jax.jit
def update(weights, x):
    grad = jax.grad(lambda w: jnp.mean((jnp.tanh(x @ w) - 0.5) ** 2))(weights)
    return weights - 0.1 * grad


def main():
    rng = np.random.default_rng(0)
    weights = jnp.zeros((512, 1024), jnp.float32)
    snapshots = []
    for _ in range(STEPS):
        x = jnp.asarray(rng.standard_normal((64, 512), dtype=np.float32))
        weights = update(weights, x)  # CAUSE
        snapshots.append(weights.block_until_ready())
        time.sleep(0.04)
    print("averaged weight", float((sum(snapshots[-5:]) / 5).mean()))
    print(f"truth steps={STEPS}")
    print(f"truth bytes_per_step={512 * 1024 * 4}")


if __name__ == "__main__":
    main()
