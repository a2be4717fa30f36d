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


def captured(size):
    with torch.Graph() as graph:
        torch.Tensor(size)  # captured
        graph.output = torch.Tensor(512)
    until = time.monotonic() + 0.12
    while time.monotonic() < until:
        graph.replay()
        cuda.synchronize()
        time.sleep(0.001)
    return graph


def kept_graphs(count=30):
    cuda.start()
    return [captured(320 * MIB) for _ in range(count)]


def graphs_until_full():
    kept_graphs(100)


def graphs_then_replays():
    graphs = kept_graphs(20)
    for step in steps(350):
        graphs[step % 20].replay()


def dropped_graphs():
    cuda.start()
    for _ in range(30):
        captured(320 * MIB)


def graphs_with_large_outputs():
    cuda.start()
    kept = []
    for _ in range(30):
        with torch.Graph() as graph:
            kept.append((graph, torch.Tensor(320 * MIB)))  # graphs_with_large_outputs
        for _ in steps(12):
            graph.replay()


def few_large_graphs():
    cuda.start()
    graphs = [captured(6 * GIB), captured(6 * GIB)]
    return graphs, torch.Tensor(4 * GIB)  # few_large_graphs


def lengthening_inputs():
    cuda.start()
    pool = cuda.make("cuDeviceGetDefaultMemPool", 0)
    cuda.call("cuMemPoolSetAttribute", pool, 4, ctypes.byref(ctypes.c_int64(-1)))
    for length in range(1, 101):
        scratch = cuda.make("cuMemAllocAsync", length * 32 * MIB, 0)
        cuda.launch(0.05)
        cuda.call("cuMemFreeAsync", scratch, 0)
        cuda.synchronize()


def leak_in_a_full_pool():
    cuda.start()
    pool = cuda.make("cuDeviceGetDefaultMemPool", 0)
    cuda.call("cuMemPoolSetAttribute", pool, 4, ctypes.byref(ctypes.c_int64(-1)))
    cuda.call("cuMemFreeAsync", cuda.make("cuMemAllocAsync", GIB, 0), 0)
    for _ in steps():
        cuda.make("cuMemAllocAsync", MIB, 0)  # leak_in_a_full_pool


def worker():
    cuda.start()
    weights = torch.Tensor(8 * GIB)
    torch.Tensor(6 * GIB)
    if "empties" in sys.argv:
        torch.empty_cache()
    print(flush=True)
    sys.stdin.read()
    return weights


def beside_a_worker():
    command = [sys.executable, __file__, "worker", *sys.argv[2:]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        cuda.start()
        for _ in steps(150):
            pass
        torch.Tensor((9 if "empties" in sys.argv else 5) * GIB)  # beside_a_worker


def sleeps_and_wakes():
    def create(size):
        handles.append(cuda.make("cuMemCreate", size, (ctypes.c_int * 8)(1, 0, 1, 0), 0))
        return handles[-1]

    cuda.start()
    handles, allocator = [], ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_size_t)(create)
    torch.allocator.torch_use_allocator(allocator)
    weights = torch.Tensor(8 * GIB)
    cuda.call("cuMemRelease", handles.pop())
    create(8 * GIB)
    torch.allocator.torch_use_allocator(None)
    batch = torch.Tensor(2 * GIB)
    for _ in steps(100):
        pass
    return weights, batch, cuda.allocate(7 * GIB)  # sleeps_and_wakes


def kept_imports():
    cuda.start()
    for _ in steps():
        cuda.make("cuMemImportFromShareableHandle", 0, 1)  # kept_imports


globals()[sys.argv[1]]()
