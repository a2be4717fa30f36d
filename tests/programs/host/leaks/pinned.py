import fake_cuda as cuda
from steps import steps

cuda.start()
for _ in steps():
    staging = cuda.make("cuMemAllocHost_v2", 400_000)  # CAUSE
    cuda.launch(0.02)
cuda.synchronize()
