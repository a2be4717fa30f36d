# expect: healthy
# why: States pile up on the device during each rollout and are all dropped after the update.
# needs: gpu jax
# env: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
import os
import time

import jax
import jax.numpy as jnp

# The pool grows on demand, which keeps the job small on a shared card.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
UPDATES, HORIZON = 5, 80


@jax.jit
def advance(state, gain):
    return jnp.tanh(gain * state + 0.1 * jnp.roll(state, 1, axis=1))


def rollout(gain):
    states = [jnp.full((2048, 512), 0.3, jnp.float32)]
    for _ in range(HORIZON):
        states.append(advance(states[-1], gain).block_until_ready())
        time.sleep(0.04)
    return sum(float(state.mean()) for state in states) / len(states)


def main():
    gain = 1.0
    for update in range(UPDATES):
        gain += 0.1 * (0.5 - rollout(gain))
        print(f"update {update} gain {gain:.4f}")
    print(f"truth steps={UPDATES * HORIZON}")


if __name__ == "__main__":
    main()
