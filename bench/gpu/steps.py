"""steps.py KIND: training steps. For each line of input it runs a burst, and prints the seconds per step."""

import sys
import time


def torch_step(width, batch, length):
    import torch

    if "--history" in sys.argv:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randn(batch, length, width, device="cuda")

    def step():
        optimizer.zero_grad()
        model(tokens).square().mean().backward()
        optimizer.step()

    return step, torch.cuda.synchronize


def all_reduce():
    """One rank alone has no other to wait for, so the call's own cost is all that there is."""
    import torch

    device = torch.device("cuda:0")
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    values = torch.ones(256, device=device)
    return lambda: torch.distributed.all_reduce(values), torch.cuda.synchronize


def jax_step():
    import jax
    import jax.numpy as jnp

    def loss(layers, values):
        for weights, bias in layers:
            values = jnp.tanh(values @ weights + bias)
        return jnp.square(values).mean()

    @jax.jit
    def update(layers, values):
        return jax.tree.map(lambda value, slope: value - 0.01 * slope, layers, jax.grad(loss)(layers, values))

    values = jax.random.normal(jax.random.key(0), (128, 128))
    state = [[(values / 16, values[0]) for _ in range(4)]]

    def step():
        state[0] = update(state[0], values)

    return step, lambda: jax.block_until_ready(state)


def seconds_per_step(step, finish, seconds):
    steps, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        step()
        steps += 1
    finish()
    return (time.perf_counter() - start) / steps


KINDS = {
    "torch-small": lambda: torch_step(128, 8, 64),
    "torch-large": lambda: torch_step(1024, 32, 256),
    "jax": jax_step,
    "nccl": all_reduce,
}
work = KINDS[sys.argv[1]]()
if "--thousand" in sys.argv:  # for counting the calls that a step makes
    for _ in range(1000):
        work[0]()
    sys.exit()
for line in sys.stdin:
    seconds_per_step(*work, min(0.02, float(line) / 2))
    print("burst", seconds_per_step(*work, float(line)), flush=True)
