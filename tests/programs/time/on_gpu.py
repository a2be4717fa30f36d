"""Steps on the fake GPU, as `on_gpu.py SCENARIO [STEPS]`. Without STEPS it runs until it is stopped."""

import sys
import time

import fake_cuda as cuda
from fake_torch import Tensor

scenario = sys.argv[1]
cuda.start()
for step in range(int(sys.argv[2]) if sys.argv[2:] else 10**9):  # LOOP
    length = 1 + step / 40 if scenario in ("longer_kernels", "longer_inputs") else 1
    batch = Tensor(1 << 20)
    cuda.launch(0.047 * length)
    cuda.synchronize()  # WAITS
    if scenario == "pauses":
        time.sleep(0.11)  # PAUSES
    if scenario == "longer_inputs":
        time.sleep(0.03 * length)
    if scenario == "history":
        time.sleep(step / 2000)  # CAUSE
