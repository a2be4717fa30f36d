"""JAX: donation, control flow, callbacks, transfers and deletion."""

import jax
import jax.numpy as jnp
import numpy as np

values = jax.random.normal(jax.random.key(0), (256, 256))
step = jax.jit(lambda state: jax.lax.fori_loop(0, 4, lambda _, x: jnp.tanh(x * 1.5), state), donate_argnums=0)
state = values + 0
for _ in range(100):
    state = step(state)
print(f"{float(state.sum()):.1f}")
print(f"{float(jax.grad(lambda x: jnp.sin(x).sum())(values).mean()):.4f}")
print(jax.jit(lambda x: jax.pure_callback(np.sort, jax.ShapeDtypeStruct((3,), x.dtype), x))(jnp.array([3, 1, 2])))
print(np.asarray(jax.device_put(np.arange(4)) * 2), jnp.from_dlpack(jnp.ones(2)))
state.delete()
print(state.is_deleted())
