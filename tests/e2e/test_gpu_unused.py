"""Each cause of gpu-unused in real programs, and the programs that only look as if they had one."""

import ctypes.util
import math
import shutil
import subprocess
import sys

import pytest
from conftest import PROGRAMS, marked_lines, needed_python

pytest_plugins = ["fake.fixtures"]
HERE = PROGRAMS / "env"
needs_no_gpu = pytest.mark.skipif(bool(ctypes.util.find_library("nvidia-ml")), reason="this machine has a driver")


def unused_of(done):
    return [(found["cause"], found["severity"]) for found in done.report["findings"] if found["id"] == "gpu-unused"]


@pytest.fixture
def fallback(gpu):
    return gpu.compile("env/fallback.c")


def test_cpu_only_build_is_blamed_with_its_line_and_whose_the_memory_is(gpu, run):
    neighbour = gpu.neighbour(3000)
    found = run(needed_python("full"), HERE / "pytorch.py", "multiply").only_alarm("gpu-unused/cpu-only-build")
    assert [found["where"]["line"]] == marked_lines(HERE / "pytorch.py")
    assert found["evidence"]["framework"] == "pytorch"
    assert math.isclose(found["evidence"]["other_process_bytes"], 3000 * 2**20, rel_tol=0.1)
    assert f"pid {neighbour.pid}" in str(found)


def test_importing_a_framework_is_not_using_it(gpu, run):
    assert unused_of(run(needed_python("full"), HERE / "pytorch.py", "import-only")) == []


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CUDA_VISIBLE_DEVICES": "3"}, "devices-hidden"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "devices-hidden"),
        ({"FAKE_CUDA_FAIL": "cuInit:100", "FAKE_NVML": "fail"}, "no-driver"),
        ({"FAKE_CUDA_FAIL": "cuInit:34"}, "no-driver"),
        ({"FAKE_CUDA_FAIL": "cuInit:803"}, "driver-too-old"),
        ({"FAKE_CUDA_FAIL": "cuInit:999"}, "unknown"),
    ],
)
def test_a_program_that_gives_up_gets_an_error_at_the_failed_call(fallback, run, variables, cause):
    found = run(fallback, "give-up", env=variables).only_alarm(f"gpu-unused/{cause}")
    assert found["severity"] == "error"
    assert [found["where"]["line"]] == marked_lines(HERE / "fallback.c", "INIT")
    assert found["evidence"]["cu_init_result"] > 0


def test_a_silent_fallback_is_a_warning(fallback, run):
    done = run(fallback, "compute", env={"CUDA_VISIBLE_DEVICES": "-1"})
    assert unused_of(done) == [("devices-hidden", "warning")]
    assert done.alarms[0]["evidence"]["cuda_visible_devices"] == "-1"


@pytest.mark.parametrize(("code", "cause"), [(209, "no-kernel-image"), (222, "driver-too-old")])
def test_code_that_the_gpu_cannot_run(fallback, run, code, cause):
    found = run(fallback, env={"FAKE_CUDA_FAIL": f"cuLibraryGetKernel:{code}"}).only_alarm(f"gpu-unused/{cause}")
    assert [found["where"]["line"]] == marked_lines(HERE / "fallback.c", "KERNEL")
    assert found["evidence"]["cuda_error"] == code


@pytest.mark.parametrize(
    ("mode", "variables"),
    [
        ("launch", {}),
        ("only-asks", {"CUDA_VISIBLE_DEVICES": ""}),
        ("memory-only", {}),
        ("second-image", {"FAKE_CUDA_FAIL": "cuModuleLoadData:209"}),
    ],
)
def test_healthy_look_alikes(fallback, run, mode, variables):
    done = run(fallback, mode, env=variables)
    assert unused_of(done) == []
    assert done.alarms == []


@pytest.fixture
def after_nccl(gpu):
    gpu.set(FAKE_CUDA_FAIL="cuLibraryGetKernel:209", FAKE_NCCL_TRIES_KERNEL=1)
    return gpu.compile("env/after_nccl.c", "-l:libnccl.so.2")


def test_a_kernel_that_nccl_only_tried_is_not_why_the_job_failed(after_nccl, run):
    assert unused_of(run(after_nccl)) == []
    (found,) = run(after_nccl, "allocate").alarms
    assert (found["id"], found["related"]) == ("gpu-oom", [])


def test_that_try_does_not_hide_a_kernel_that_the_job_needs(after_nccl, run):
    found = run(after_nccl, "kernel").only_alarm("gpu-unused/no-kernel-image")
    assert [found["where"]["line"]] == marked_lines(HERE / "after_nccl.c", "KERNEL")


@pytest.fixture
def plugin(compile_c, tmp_path):
    """A program that finds a plugin by its RUNPATH, and the library that the plugin needs."""
    (tmp_path / "lib").mkdir()
    shared = ["-shared", "-fPIC"]
    needed = compile_c("env/library.c", *shared, "-Wl,-soname,libcudnn.so.77", output="lib/libcudnn.so.77")
    compile_c("env/library.c", *shared, "-Wl,--no-as-needed,-rpath,$ORIGIN", needed, output="lib/libplugin.so")
    return compile_c("env/load_plugin.c", "-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib"), needed


def test_a_missing_library_is_named_and_the_job_hears_the_same(gpu, run, plugin):
    program, needed = plugin
    for is_missing in (False, True):
        if is_missing:
            needed.unlink()
        bare = subprocess.run([program, "libplugin.so"], capture_output=True, text=True)
        done = run(program, "libplugin.so")
        assert (done.status, done.stdout) == (int(is_missing), bare.stdout)
        assert len(unused_of(done)) == int(is_missing)
    found = done.only_alarm("gpu-unused/missing-library")
    assert found["evidence"]["library"] == "libcudnn.so.77"


def test_a_library_that_has_nothing_to_do_with_gpus_is_not_blamed(gpu, run, plugin):
    assert unused_of(run(plugin[0], "libabsent.so")) == []


@pytest.mark.skipif(not ctypes.util.find_library("EGL"), reason="libEGL is not installed")
def test_software_rendering(gpu, run):
    done = run(sys.executable, HERE / "render.py", env={"LIBGL_ALWAYS_SOFTWARE": 1})
    found = done.only_alarm("gpu-unused/software-rendering")
    assert "llvmpipe" in found["evidence"]["renderer"]
    assert [found["where"]["line"]] == marked_lines(HERE / "render.py")
    assert "LIBGL_ALWAYS_SOFTWARE" in found["fix"]


@pytest.fixture(scope="module")
def runtime_program(tmp_path_factory):
    """NVIDIA's real runtime gets as far as cuInit on the fake driver."""
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc") or pytest.skip("nvcc is not installed")
    source = PROGRAMS.parent / "corpus" / "tuned" / "unused_hidden_from_runtime.cu"
    program = tmp_path_factory.mktemp("runtime") / "program"
    subprocess.run([nvcc, "-g", "-O1", source, "-o", program], check=True)
    return program, marked_lines(source)


def test_the_real_runtime_on_an_old_driver(gpu, run, runtime_program):
    program, lines = runtime_program
    gpu.set(FAKE_CUDA_VERSION=10020, FAKE_DRIVER_VERSION="440.33.01")
    assert [run(program).only_alarm("gpu-unused/driver-too-old")["where"]["line"]] == lines


@needs_no_gpu
def test_the_real_runtime_without_a_driver(run, runtime_program):
    program, lines = runtime_program
    assert [run(program).only_alarm("gpu-unused/no-driver")["where"]["line"]] == lines
