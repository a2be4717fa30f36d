"""Starts the fake NVML's faults once it is on the GPU, then waits for a kernel, and runs its argument."""

import os
import sys
import time
from pathlib import Path

import fake_cuda as cuda

cuda.start()
cue = Path(os.environ["FAKE_NVML_CUE"])
while not cue.exists():
    time.sleep(0.01)
cuda.launch()
cue.write_text("now")
cuda.synchronize()
exec("".join(sys.argv[1:]))
