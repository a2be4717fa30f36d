"""What is recorded of the GPUs, on healthy machines and on those where NVML lacks something or hangs."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import PROGRAMS, ROOT

pytest_plugins = ["fake.fixtures"]
MIB = 2**20
JOBS = PROGRAMS / "gpu_memory" / "jobs.py"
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
    assert [alarm["cause"] for alarm in done.alarms] == ["hardware"] * (fault == "fail-later")


def test_under_mig_the_gpu_is_the_jobs_instance(gpu, run, holder):
    gpu.set(FAKE_NVML="mig", FAKE_GPU_MIB=4096)
    neighbour = gpu.neighbour(1000)
    done = run(*holder(1500))
    [(job,)] = query(done, "SELECT pid FROM process WHERE id = 1")
    assert sorted(query(done, PEAKS)) == sorted([(neighbour.pid, 0, 0, 1000 * MIB), (job, 1, 0, 320 * MIB)])
    assert query(done, "SELECT total_bytes FROM device") == [(4096 * MIB,)]
    used = "SELECT max(value) FROM sample JOIN series ON series.id = sample.series WHERE metric = 'gpu.used'"
    assert query(done, used) == [(1320 * MIB,)]
    assert not {"GPU memory by process", "a GPU's memory in use"} & gaps_of(done).keys()


def room_of(done):
    evidence = done.only_alarm("gpu-leak/tensor")["evidence"]
    return evidence["seconds_to_full"] * evidence["bytes_per_second"]


@pytest.mark.parametrize("fault", ["mig", "mig,host-pids"])
def test_under_mig_a_leak_fills_the_instance(gpu, run, fault):
    gpu.set(FAKE_NVML=fault, FAKE_GPU_MIB=4096)
    assert 2048 * MIB < room_of(run(sys.executable, JOBS, "tensors")) < 4096 * MIB


def test_a_client_of_mps_is_found_without_its_server(gpu, run, holder):
    gpu.set(FAKE_NVML="mps")
    done = run(*holder(3000))
    assert [peak[1:] for peak in query(done, PEAKS)] == [(1, 0, 320 * MIB)]
    assert "GPU memory by process" not in gaps_of(done)


def test_a_gpu_without_memory_of_its_own_fills_the_hosts(gpu, run):
    gpu.set(FAKE_NVML="no-memory", FAKE_GPU_MIB=10**7)
    done = run(sys.executable, JOBS, "tensors")
    assert 0 < room_of(done) < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    [peak] = [peak for peak in done.report["peaks"] if peak["device"] == 0]
    assert peak["total_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert sum(row["bytes"] for row in peak["rows"]) == pytest.approx(peak["total_bytes"])
    assert sum(row["bytes"] for row in peak["rows"] if row["group"] == "driver") == 256 * MIB
