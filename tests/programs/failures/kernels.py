"""Launches on two streams. The argument says how one of them is shown to be healthy before the fault is reported."""

import sys

import fake_cuda as cuda

cuda.start()
module = cuda.make("cuModuleLoadData", b"")
stream, event = cuda.make("cuStreamCreate", 0), cuda.make("cuEventCreate", 0)


def launch(name, on=0):
    kernel = cuda.make("cuModuleGetFunction", module, name)
    return "cuLaunchKernel", kernel, 10, 1, 1, 1, 1, 1, 0, on, 0, 0


cuda.call(*launch(b"warm_up"))
cuda.synchronize()
cuda.call(*launch(b"_Z6gatherPfi"))  # GATHER
cuda.call(*launch(b"scale", stream))  # SCALE
if sys.argv[1] == "stream":
    cuda.call("cuStreamSynchronize", stream)
if sys.argv[1] == "event":
    cuda.call("cuEventRecord", event, 0)
    cuda.call("cuEventSynchronize", event)
print("Epoch 1: 40%|####  | 4/10 [00:01<00:02, 3.1it/s]", end="", file=sys.stderr, flush=True)
cuda.synchronize()  # REPORTED
