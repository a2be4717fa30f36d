"""The abort only follows from the error."""

import os

import fake_cuda as cuda

cuda.start()
try:
    for _ in range(10):
        cuda.launch()  # CAUSE
        cuda.synchronize()
except cuda.CudaError:
    os.abort()
