"""Real frameworks on a real GPU, bare and under gpuwhy."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
SUITES = Path(__file__).parent / "suites"
SHARED_GPU = {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".05", "NCCL_SOCKET_IFNAME": "lo", "TORCHINDUCTOR_COMPILE_THREADS": "2"}
FEATURES = [f"torch_features.py {name}" for name in ("compiled", "graphs", "profiler", "triton_kernel", "nccl")]


@pytest.mark.parametrize("program", [*FEATURES, "jax_features.py", "cupy_features.py"])
def test_results_do_not_change(run, program):
    script, *arguments = program.split()
    command = [sys.executable, SUITES / script, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | SHARED_GPU) as bare:
        watched = run(*command, env=SHARED_GPU)
        expected = bare.communicate()[0]
    assert bare.returncode == 0
    assert (watched.status, watched.stdout) == (0, expected), watched.stderr
    assert watched.alarms == []


def last_bytes(recording, condition):
    query = f"""
        SELECT total((SELECT value FROM sample WHERE sample.series = series.id ORDER BY time DESC LIMIT 1))
        FROM series JOIN site ON site.id = series.site WHERE metric = 'site.bytes' AND {condition}"""
    return sqlite3.connect(recording).execute(query).fetchone()[0]


@pytest.mark.parametrize("expandable", [False, True])
def test_tensor_bytes_equal_pytorchs_own(run, expandable):
    settings = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    watched = run(sys.executable, SUITES / "tensor_bytes.py", env=settings)
    allocated, reserved = map(int, watched.stdout.split())
    assert last_bytes(watched.recording, "kind = 'tensor'") == allocated
    assert last_bytes(watched.recording, "kind != 'tensor' AND pool = 'pytorch'") == reserved
