"""neighbour.py SHARE: takes this share of the first GPU's free memory, and keeps it until it is stopped."""

import ctypes
import os
import sys
import time


def main() -> None:
    parent = os.getppid()
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if error := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with error {error}")

    context, block = ctypes.c_void_p(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    size = int(float(sys.argv[1]) * free.value)
    call("cuMemAlloc_v2", ctypes.byref(block), ctypes.c_size_t(size))
    print(f"holding {size} bytes", flush=True)
    # A scorer that is killed must not leave the GPU full.
    while os.getppid() == parent:
        time.sleep(1)


if __name__ == "__main__":
    main()
