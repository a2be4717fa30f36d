"""Jobs for the fake GPU, chosen by name. A line that should be blamed ends in its job's name."""

import contextlib
import ctypes
import os
import subprocess
import sys
import time

import fake_cuda as cuda
import fake_torch as torch

MIB, GIB = 2**20, 2**30


def steps(count=300):
    for step in range(count):
        yield step
        cuda.launch(0.01)
        cuda.synchronize()


def streams():
    cuda.start()
    cuda.allocate(700 * MIB)
    for _ in steps():
        cuda.make("cuStreamCreate", 0)  # streams


def tensors():
    cuda.start()
    kept = []
    for _ in steps():
        torch.Tensor(64 * MIB)
        kept.append(torch.Tensor(MIB))  # tensors


def leak_then_save():
    cuda.start()
    kept = []
    for _ in steps(800):
        kept.append(torch.Tensor(MIB))  # leak_then_save
    time.sleep(3.5)


def leak_then_rest():
    cuda.start()
    kept = [torch.Tensor(MIB) for _ in steps(250)]  # leak_then_rest
    time.sleep(6)
    return kept


def prepare_then_use():
    cuda.start()
    kept = [torch.Tensor(MIB) for _ in steps(250)]
    for _ in steps(600):
        torch.Tensor(8 * MIB)
    return kept


def jax_arrays():
    import fake_jax as jax

    step, state = jax.Program(8 * MIB, MIB), jax.device_put(8 * MIB)
    observe = jax.Program(MIB)
    kept = []
    for _ in range(300):
        state, _ = step(state)
        kept.append(observe(state))  # jax_arrays
        time.sleep(0.01)


def ranks():
    workers = [
        subprocess.Popen([sys.executable, __file__, "tensors"], env=os.environ | {"CUDA_VISIBLE_DEVICES": device})
        for device in "01"
    ]
    sys.exit(max(worker.wait() for worker in workers))


def bounded_cache():
    cuda.start()
    cache = {}
    for step in steps(400):
        cache[step % 150] = torch.Tensor(2 * MIB)


def leak_until_full():
    cuda.start()
    kept = []
    for _ in steps(1000):
        cuda.free(cuda.allocate(2 * GIB))
        kept.append(torch.Tensor(64 * MIB))  # leak_until_full


def idle_cache():
    cuda.start()
    weights = torch.Tensor(GIB)
    torch.Tensor(12 * GIB)
    cuda.allocate(4 * GIB)  # idle_cache
    return weights


def two_layers():
    cuda.start()
    return [torch.Tensor(3 * GIB) for _ in range(2)]  # two_layers


def no_room_for_a_context():
    cuda.start()  # no_room_for_a_context


def size_search():
    cuda.start()
    size = 64 * GIB
    while size > GIB:
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.Tensor(size)
            break
        size //= 2
    for _ in steps(30):
        pass
    sys.exit("a failure that has nothing to do with memory")


def ignored_failure():
    cuda.start()
    cuda.allocate(10 * GIB)
    with contextlib.suppress(cuda.CudaError):
        cuda.allocate(10 * GIB)  # ignored_failure
    ctypes.string_at(0)


def stray_context():
    cuda.start(0)  # stray_context
    cuda.start(1)
    cuda.allocate(GIB)
    for _ in steps(100):
        pass


globals()[sys.argv[1]]()
