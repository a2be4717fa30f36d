"""A job that dies of an error from the driver is told what that error means, whichever call returned it."""

import sys

import pytest

pytest_plugins = ["fake.fixtures"]

JOB = """import sys, fake_cuda as cuda
cuda.start()
for _ in range(int(sys.argv[1])): cuda.launch()
cuda.call(sys.argv[2], 0, 1 << 30, 0, 0, 0, 0, 0, 0)
"""


@pytest.mark.parametrize(
    ("call", "code", "launches", "name", "said"),
    [
        ("cuLinkAddData_v2", 222, 0, "gpu-unused/driver-too-old", "PTX"),
        ("cuEventQuery", 700, 20, "crash/cuda-error", "invalid address"),
        ("cuStreamQuery", 721, 20, "crash/cuda-error", "tensor memory"),
        ("cuEventRecord", 810, 20, "crash/cuda-error", "MPS"),
        ("cuStreamWaitEvent", 911, 20, "crash/cuda-error", "device"),
        ("cuMemcpyPeer", 700, 20, "crash/cuda-error", "invalid address"),
        ("cuMemAllocHost_v2", 2, 20, "crash/cuda-error", "pinned host memory"),
        ("cuInit", 802, 0, "gpu-unused/unknown", "nvidia-fabricmanager"),
        ("cuDevicePrimaryCtxRetain", 46, 0, "gpu-unused/unknown", "exclusive-process"),
    ],
)
def test_the_error_is_explained(gpu, run, tmp_path, call, code, launches, name, said):
    gpu.set(FAKE_CUDA_FAIL=f"{call.split('_')[0]}:{code}")
    (tmp_path / "job.py").write_text(JOB)
    finding = run(sys.executable, "job.py", launches, call).only_alarm(name)
    assert said in finding["summary"] + finding["fix"]


def test_a_job_that_does_without_pinning_is_not_blamed_for_it(gpu, run):
    gpu.set(FAKE_CUDA_FAIL="cuMemAllocHost:2")
    job = "import fake_cuda as cuda; cuda.start(); cuda.driver.cuMemAllocHost_v2(0, 1 << 30); cuda.launch(); exit(1)"
    assert run(sys.executable, "-c", job).alarms == []
