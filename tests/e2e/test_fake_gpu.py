"""The fakes behave as tests/fake/README.md says, so that what is tested with them means something."""

import subprocess
import sys

import pytest

pytest_plugins = ["fake.fixtures"]

MIB = 2**20
NVML = """
import ctypes, time
nvml = ctypes.CDLL("libnvidia-ml.so.1")
nvml.nvmlInit_v2()
def ask(function, index, answer):
    device = ctypes.c_void_p()
    nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device))
    assert getattr(nvml, function)(device, answer) == 0
    return answer
used = lambda index: ask("nvmlDeviceGetMemoryInfo", index, (ctypes.c_uint64 * 3)())[2]
busy = lambda index: ask("nvmlDeviceGetUtilizationRates", index, (ctypes.c_uint * 2)())[0]
"""


def output_of(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_nvml_sees_other_processes_on_their_own_gpu_until_they_end(gpu):
    gpu.set(FAKE_GPU_COUNT=2)
    neighbour = gpu.neighbour(1000, device=1, busy=True)
    code = NVML + "busy(0), busy(1); time.sleep(0.2); print(used(0), used(1), busy(0), busy(1) > 50)"
    assert output_of(code) == ["0", str(1000 * MIB), "0", "True"]
    neighbour.kill()
    neighbour.wait()
    assert output_of(code) == ["0", "0", "0", "False"]


def test_torch_empties_its_cache_before_it_gives_up(gpu):
    gpu.set(FAKE_GPU_MIB=1024)
    code = """
import fake_cuda, fake_torch as torch
fake_cuda.start()
torch.Tensor(600 << 20)
kept = torch.Tensor(500 << 20)
try:
    torch.Tensor(500 << 20)
except torch.OutOfMemoryError:
    print(torch.memory_allocated() >> 20, torch.memory_reserved() >> 20)
"""
    assert output_of(code) == ["500", "500"]


@pytest.mark.parametrize("failure", ["call", "event", "later"])
def test_jax_fills_its_pool(gpu, failure):
    gpu.set(FAKE_GPU_MIB=2048, FAKE_PJRT_FAILURE=failure)
    code = """
import fake_jax as jax
step, kept = jax.Program(500 << 20), []
try:
    while True:
        kept.append(step()[0].block_until_ready())
except jax.JaxRuntimeError:
    print(len(kept), jax.bytes_in_use() >> 20)
"""
    assert output_of(code) == ["3", "1500"]


def test_an_injected_error_comes_after_the_calls_asked_for(gpu):
    gpu.set(FAKE_CUDA_FAIL="cuStreamCreate:1,cuLaunchKernel:700@3")
    code = """
import fake_cuda as cuda
cuda.start()
print(*[cuda.driver.cuLaunchKernel(*[0] * 11) for _ in range(4)])
"""
    assert output_of(code) == ["0", "0", "0", "700"]
