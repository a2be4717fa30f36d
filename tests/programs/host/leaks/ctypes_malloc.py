import ctypes

from steps import steps

libc = ctypes.CDLL("libc.so.6")
libc.malloc.restype = ctypes.c_void_p
for _ in steps():
    block = libc.malloc(400_000)  # CAUSE
    ctypes.memset(block, 1, 400_000)
