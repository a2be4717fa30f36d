"""Two ranks that look NCCL up, of which the second makes one collective more. With an argument, they end well."""

import ctypes
import os
import sys

nccl = ctypes.CDLL("libnccl.so.2")


class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 128)]


def all_reduce(items, communicator):
    return nccl.ncclAllReduce(None, None, ctypes.c_size_t(items), 7, 0, communicator, None)  # reduces


rank = int(os.fork() == 0)
world = ctypes.c_void_p()
assert nccl.ncclCommInitRank(None, 2, Id(b"job"), rank) == nccl.ncclCommInitRank(ctypes.byref(world), 2, Id(), 0) == 4
assert all_reduce(1, None) == 4
assert nccl.ncclCommInitRank(ctypes.byref(world), 2, Id(b"job"), rank) == 0
for step in range(20):
    if rank and step == 10 and not sys.argv[1:]:
        all_reduce(1, world)  # once more
    assert all_reduce(1000, world) == 0
if not sys.argv[1:]:
    nccl.ncclGroupEnd()
assert nccl.ncclCommDestroy(world) == 0
if not rank:
    assert os.wait()[1] == 0
