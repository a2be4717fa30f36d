"""The `gpu` fixture: a machine with fake GPUs, for real child programs and for gpuwhy itself. See README.md."""

import fcntl
import os
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from recorded import Recorded

SOURCES = Path(__file__).resolve().parent
# A library calls its own functions directly, as the real ones do.
LIBRARY = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic", "-pthread"]
TARGETS = {
    "libcuda.so.1": [*LIBRARY, "driver.c", "driver_memory.c", "driver_pools.c", "driver_work.c", "machine.c"],
    "libnvidia-ml.so.1": [*LIBRARY, "nvml.c", "machine.c"],
    "libc10.so": [*LIBRARY, "c10.c"],
    "libc10_cuda.so": [*LIBRARY, "c10_cuda.c", "-lc10", "-l:libcuda.so.1"],
    "xla_cuda_plugin.so": [*LIBRARY, "pjrt.c", "-l:libcuda.so.1"],
    "libnccl.so.2": [*LIBRARY, "nccl.c"],
    "neighbour": ["neighbour.c", "-l:libcuda.so.1"],
}


@pytest.fixture(scope="session")
def fake_libraries(tmp_path_factory):
    """Built once for all of pytest's workers, without debug information, so that no frame in them is the user's."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "fake" / "site-packages"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, arguments in TARGETS.items():
            if not (folder / name).exists():
                flags = ["-O1", "-Wall", "-Werror", "-D_GNU_SOURCE", f"-L{folder}", f"-Wl,-soname,{name}"]
                subprocess.run(["cc", *flags, *arguments, "-o", folder / name], cwd=SOURCES, check=True)
    return folder


class FakeGpu:
    def __init__(self, libraries, folder, monkeypatch, compile_c):
        self.libraries, self._monkeypatch, self._compile_c, self._neighbours = libraries, monkeypatch, compile_c, []
        for name in ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(SOURCES / "site-packages"), prepend=os.pathsep)
        self.set(FAKE_GPU_STATE=folder / "fake-gpu-state", PYTHONDONTWRITEBYTECODE=1)

    def set(self, **variables):
        """Sets variables for every process that the test starts from now on."""
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def compile(self, source, *flags, **options):
        """As compile_c, for a program that includes fake_cuda.h or fake_torch.h."""
        libraries = [f"-L{self.libraries}", "-Wl,--as-needed", "-lc10_cuda", "-lc10", "-l:libcuda.so.1", "-ldl"]
        return self._compile_c(source, f"-I{SOURCES}", *flags, *libraries, **options)

    def neighbour(self, mib, device=0, busy=False):
        """Starts a process outside the job that holds this much memory until the test ends."""
        command = [self.libraries / "neighbour", str(mib), *(["busy"] if busy else [])]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": str(device), "FAKE_CUDA_FAIL": "", "FAKE_CUDA_HANG": ""}
        process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._neighbours.append(process)
        assert process.stdout.readline() == b"ready\n"
        return process

    def close(self):
        for process in self._neighbours:
            process.communicate()


@pytest.fixture
def gpu(fake_libraries, tmp_path, monkeypatch, compile_c):
    with closing(FakeGpu(fake_libraries, tmp_path, monkeypatch, compile_c)) as machine:
        yield machine


@pytest.fixture
def run_python(run, tmp_path):
    """run_python(code) records it as a script that must end with `status`, and gives (Recorded, the script's path)."""

    def record(code, status=0):
        script = tmp_path / "job.py"
        script.write_text(textwrap.dedent(code))
        done = run(sys.executable, script)
        assert done.status == status, done.stderr
        return Recorded(done.recording), script

    return record
