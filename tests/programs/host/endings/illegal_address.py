"""The abort only follows from the error."""

import os

import fake_cuda as cuda

cuda.start()
try:
    for _ in range(10):
        cuda.launch()
        cuda.synchronize()  # CAUSE
except cuda.CudaError:
    os.abort()
