"""What is recorded of the GPUs, on healthy machines and on those where NVML lacks something or hangs."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from conftest import PROGRAMS, ROOT

pytest_plugins = ["fake.fixtures"]
MIB = 2**20
PEAKS = """SELECT process.pid, process.in_job, series.device, max(sample.value)
           FROM sample JOIN series ON series.id = sample.series JOIN process ON process.id = series.process
           WHERE metric = 'gpu.process_bytes' GROUP BY series.id"""


def query(done, statement):
    with closing(sqlite3.connect(done.recording)) as database:
        return database.execute(statement).fetchall()


def gaps_of(done):
    return {gap["what"]: gap["why"] for gap in done.report["not_checked"]}


@pytest.fixture
def holder(gpu):
    """A command that holds 64 MiB and a context for this many milliseconds."""
    program = gpu.compile("env/fallback.c")
    return lambda milliseconds: (program, "launch", milliseconds)


def test_declarations_agree_with_nvidias_header():
    folders = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"]
    folders += (ROOT / ".deps").glob("*/lib/python3*/site-packages/nvidia/*/include")
    folder = next((path for path in folders if (path / "nvml.h").exists()), None) or pytest.skip("no nvml.h")
    source = PROGRAMS / "env" / "nvml_declarations.h"
    done = subprocess.run(["cc", "-fsyntax-only", f"-I{folder}", f"-I{ROOT}/src", source], capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("fault", ["", "graphics"])
def test_the_job_and_its_neighbour_are_told_apart_on_each_device(gpu, run, holder, fault):
    gpu.set(FAKE_GPU_COUNT=2, FAKE_NVML=fault)
    neighbour = gpu.neighbour(1000, device=0)
    done = run(*holder(1500), env={"CUDA_VISIBLE_DEVICES": 1})
    [(job,)] = query(done, "SELECT pid FROM process WHERE id = 1")
    assert sorted(query(done, PEAKS)) == sorted([(neighbour.pid, 0, 0, 1000 * MIB), (job, 1, 1, 320 * MIB)])
    assert "GPU memory by process" not in gaps_of(done)


@pytest.mark.parametrize("fault", ["host-pids", "empty-processes", "no-process-bytes", "no-processes"])
def test_without_usable_figures_the_job_is_never_its_own_neighbour(gpu, run, holder, fault):
    gpu.set(FAKE_NVML=fault)
    done = run(*holder(2500))
    assert query(done, PEAKS) == []
    assert "GPU memory by process" in gaps_of(done)
    assert done.alarms == []


@pytest.mark.parametrize(
    ("fault", "milliseconds", "reason"),
    [
        ("fail", 300, "not loaded"),
        ("hang", 300, "not answered"),
        ("hang-later", 7000, "stopped answering"),
        ("fail-later", 1500, "NVML returned an error|fallen off"),
        ("mig", 300, "under MIG"),
        ("no-memory", 300, "does not offer"),
    ],
)
def test_a_sick_nvml_neither_holds_the_job_nor_passes_in_silence(gpu, run, holder, fault, milliseconds, reason):
    gpu.set(FAKE_NVML=fault)
    done = run(*holder(milliseconds))
    assert done.status == 0
    assert any(part in why for why in gaps_of(done).values() for part in reason.split("|"))
    assert done.alarms == []
