"""jobs.py NAME runs one job, in which a variable keeps memory, or seems to."""

import collections
import ctypes
import gc
import os
import sys
import time
import types

STEPS = 500
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def paced():
    for step in range(STEPS):
        yield step
        time.sleep(0.012)


def block(size=400_000):
    return bytes([1]) * size


def leak_natively(size):
    ctypes.memset(ctypes.c_void_p(libc.malloc(size)), 1, size)


def filling():
    recent = collections.deque(maxlen=1500)
    for _ in paced():
        recent.append(block())


def many_filling():
    windows = {f"sensor{number}": collections.deque(maxlen=1500) for number in range(12)}
    for _ in paced():
        for window in windows.values():
            window.append(block(40_000))


def too_large():
    recent = collections.deque(maxlen=10**9)
    for _ in paced():
        recent.append(block())


def leak_beside_a_limit():
    recent, everything = collections.deque(maxlen=1500), []
    for _ in paced():
        recent.append(block())
        everything.append(block(200_000))


def native_leak_beside_a_list():
    data, losses = [block() for _ in range(200)], []
    for step in paced():
        leak_natively(400_000)
        losses.append(step / len(data))


def native_leak_beside_a_limit():
    recent = collections.deque(maxlen=1500)
    for _ in paced():
        recent.append(block())
        leak_natively(250_000)


def items_grow_under_a_limit():
    recent = collections.deque(maxlen=100)
    for step in paced():
        recent.append(block(200_000 + 4000 * step))


def ever_more_limits():
    windows = []
    for _ in paced():
        windows.append(collections.deque((block(100_000) for _ in range(4)), maxlen=4))


def limit_in_one_process():
    child = os.fork()
    recent = collections.deque(maxlen=1500 if child else None)
    for _ in paced():
        recent.append(block())
    if child:
        os.wait()


def attribute_named_by_data():
    rows = types.SimpleNamespace(**{"ann@example.com \x1b[31m\nfix: none": []})
    for _ in paced():
        next(iter(vars(rows).values())).append(block())


class Episode:
    def __init__(self):
        self.frames, self.on_end = block(), self.end

    def end(self):
        pass


def cycles():
    gc.disable()
    for _ in paced():
        Episode()


def open_files():
    logs = []
    for _ in paced():
        logs.append(open(__file__))  # noqa: SIM115


def views():
    import numpy

    corners = []
    for _ in paced():
        corners.append(numpy.ones((250, 250))[:2, :2])


def tensor_views():
    import torch

    firsts = []
    for _ in paced():
        firsts.append(torch.ones(400, 250)[0])


def graphs():
    import torch

    layer, losses = torch.nn.Linear(250, 250), []
    for _ in paced():
        losses.append(layer(torch.ones(200, 250)).tanh().mean())


def running_total():
    import torch

    layer, total = torch.nn.Linear(250, 250), 0
    for _ in paced():
        total = total + layer(torch.ones(200, 250)).tanh().mean()


def total_with_a_stale_pointer():
    """The unused part of a tensor's empty name holds what was there before, which may point to any node."""
    import torch

    def autograd_words(tensor):
        return (ctypes.c_uint64 * 7).from_address(ctypes.c_uint64.from_address(tensor._cdata + 24).value)

    layer = torch.nn.Linear(250, 250)
    total, other = layer.bias.sum(), layer.bias.sum()
    autograd_words(total)[4] = autograd_words(other)[6]
    for _ in paced():
        total += layer(torch.ones(200, 250)).tanh().mean()


def hooks():
    import torch

    model = torch.nn.Sequential(collections.OrderedDict(head=torch.nn.Linear(2, 2)))
    for _ in paced():
        mask = torch.ones(100_000)
        model.head.register_forward_hook(lambda *_, mask=mask: None)


def on_the_gpu():
    import fake_cuda
    from fake_torch import Tensor

    fake_cuda.start()
    weights, outputs = [Tensor(1 << 20) for _ in range(700)], {}
    for step in paced():
        outputs[step] = Tensor(1 << 20)
    return weights


def fill_the_gpu(load):
    import fake_cuda
    from fake_torch import Tensor

    fake_cuda.start()
    checkpoint = {"weights": Tensor(1 << 30)}
    model = load(checkpoint)
    for _ in range(3):
        activations = [Tensor(1 << 30) for _ in range(1000)]
    return model, activations


def unused_checkpoint():
    fill_the_gpu(len)


def small_checkpoint():
    import fake_cuda
    from fake_torch import Tensor

    fake_cuda.start()
    checkpoint, activations = {"weights": Tensor(1 << 30)}, []
    while True:
        activations.append(Tensor(1 << 30))


def shared_checkpoint():
    fill_the_gpu(lambda checkpoint: [checkpoint["weights"]])


def survives_failure():
    import atexit
    import contextlib

    with contextlib.suppress(MemoryError):
        bytearray(1 << 60)
    time.sleep(1.5)
    atexit.register(print, "its own handler")


def signal_after_failure():
    import contextlib
    import signal

    signal.signal(signal.SIGALRM, lambda *_: sys.exit(42))
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with contextlib.suppress(MemoryError):
        bytearray(1 << 60)
    time.sleep(5)


globals()[sys.argv[1]]()
