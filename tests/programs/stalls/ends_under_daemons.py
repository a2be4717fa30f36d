"""Ends while daemon threads allocate without the GIL, deep in frames that Python then frees."""

import ctypes
import threading
import time

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def churn(depth):
    if depth:
        churn(depth - 1)
    while True:
        libc.free(ctypes.c_void_p(libc.malloc(8 << 20)))


for _ in range(6):
    threading.Thread(target=churn, args=[80], daemon=True).start()
time.sleep(0.03)
