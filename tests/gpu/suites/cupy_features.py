"""CuPy: its pool, a raw kernel, cuFFT, cuBLAS, pinned memory, and a caught out-of-memory error."""

import cupy

values = cupy.arange(1 << 16, dtype=cupy.float64)
add_one = cupy.RawKernel('extern "C" __global__ void add_one(double *x) { x[threadIdx.x] += 1; }', "add_one")
with cupy.cuda.Stream():
    add_one((1,), (256,), (values,))
    print(float(values.sum()), round(float(abs(cupy.fft.fft(values)).max())))
    square = values.reshape(256, 256)
    print(float((square @ square).trace()), cupy.cuda.alloc_pinned_memory(1 << 20).size())
try:
    cupy.empty(1 << 42, dtype=cupy.uint8)
except cupy.cuda.memory.OutOfMemoryError:
    print("refused", float(values.max()))
