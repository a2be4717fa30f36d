"""Code or hardware, on the fake NVML."""

import json
import socket
import sys

import pytest
from conftest import PROGRAMS, gpuwhy
from recorded import Recorded

pytest_plugins = ["fake.fixtures"]


@pytest.fixture
def meet(gpu, run, tmp_path):
    """Runs a job on GPU 1 of two, whose wait returns `error` once NVML's faults have begun."""

    def record(faults="", xids="", error=0, on=1, then=""):
        gpu.set(FAKE_GPU_COUNT=2, FAKE_NVML=faults, FAKE_NVML_XIDS=xids, FAKE_NVML_GPU=on)
        gpu.set(FAKE_NVML_CUE=tmp_path / "cue", FAKE_CUDA_FAIL=f"cuCtxSynchronize:{error}")
        return run(sys.executable, PROGRAMS / "failures/meets_fault.py", then, env={"CUDA_VISIBLE_DEVICES": 1})

    return record


def hardware_notes(done):
    return [finding["severity"] for finding in done.report["findings"] if finding["cause"] == "hardware"]


@pytest.mark.parametrize(
    "faults, xids, error, words, evidence",
    [
        ("ecc-later", "48,45", 719, "uncorrectable error", {"xid": 48, "ecc_errors": 2}),
        ("", "79", 999, "fallen off the bus", {"xid": 79, "code": 999}),
        ("ecc-later", "", 719, "uncorrectable error", {"ecc_errors": 2}),
        ("remap-later", "", 719, "a row of its memory", {"remapped_rows": 1}),
        ("remap-failed-later", "", 719, "could not be replaced", {}),
        ("fail-later", "", 719, "fallen off the bus", {}),
        ("no-health", "", 214, "uncorrectable error", {"code": 214}),
    ],
    ids=["xid", "whole-gpu", "ecc", "remap", "remap-failed", "lost", "driver-alone"],
)
def test_a_fault_that_the_job_meets_is_the_only_alarm(meet, faults, xids, error, words, evidence):
    finding = meet(faults, xids, error).only_alarm("crash/hardware")
    assert finding["severity"] == "error" and words in finding["summary"]
    assert finding["summary"].startswith(f"GPU 1 of {socket.gethostname()} ")
    assert f"--exclude={socket.gethostname()}" in finding["fix"]
    assert evidence.items() <= finding["evidence"].items()


@pytest.mark.parametrize("old_damage", ["ecc,remap", "remap-failed"])
def test_an_applications_xid_clears_the_hardware(meet, old_damage):
    finding = meet(old_damage, "31", 700).only_alarm("crash/cuda-error")
    assert finding["evidence"]["xid"] == 31
    assert "not the hardware's" in str(finding["details"])


def test_another_jobs_xids_are_not_blamed_on_this_one(meet):
    done = meet(xids="31,43,94")
    assert [event["code"] for event in Recorded(done.recording).events("xid")] == [31, 43, 94]
    assert (done.alarms, hardware_notes(done)) == ([], ["note"])


@pytest.mark.parametrize("faults, xids", [("", "94"), ("remap-failed", "")])
def test_a_fault_that_the_job_did_not_meet_does_not_explain_its_exception(meet, faults, xids):
    done = meet(faults, xids, then="1 / 0")
    done.only_alarm("crash/exception")
    assert hardware_notes(done) == ["note"]


def test_a_fault_of_another_gpu_is_not_the_jobs(meet):
    done = meet("ecc-later", "79", 700, on=0)
    done.only_alarm("crash/cuda-error")
    assert hardware_notes(done) == []


def test_a_gpu_in_exclusive_mode(gpu, run, tmp_path):
    gpu.set(FAKE_NVML="exclusive", FAKE_CUDA_FAIL="cuDevicePrimaryCtxRetain:46")
    gpu.neighbour(100)
    waits = f"while not os.path.exists('{tmp_path}/cue'): time.sleep(0.01)"
    job = f"import fake_cuda, os, time\ntry: fake_cuda.start()\nfinally:\n    {waits}"
    (finding,) = run(sys.executable, "-c", job, env={"FAKE_NVML_CUE": tmp_path / "cue"}).alarms
    assert finding["id"] == "gpu-unused"
    assert "taken by another process" in finding["summary"]
    assert "GPU 0 is in exclusive-process mode" in finding["details"]


@pytest.mark.parametrize(
    "faults, verdicts, figures",
    [
        ("", [], {"ecc_errors": 0, "remapped_rows": 0, "exclusive": 0}),
        ("no-health", [], {"ecc_errors": None, "remap_failed": None}),
        (
            "ecc,remap,exclusive",
            ["harmless"],
            {"ecc_errors": 2, "remapped_rows": 1, "remap_pending": 1, "exclusive": 1},
        ),
        ("remap-failed", ["fatal"], {"remap_failed": 1}),
        ("lost", ["fatal"], {}),
    ],
)
def test_env_shows_the_same_health(gpu, faults, verdicts, figures):
    gpu.set(FAKE_GPU_COUNT=2, FAKE_NVML=faults, FAKE_NVML_GPU=1)
    machine = json.loads(gpuwhy("env", "--format", "json").stdout)
    assert [mismatch["verdict"] for mismatch in machine["mismatches"] if mismatch["id"] == "hardware"] == verdicts
    assert figures.items() <= machine["gpus"][-1].items()
    if "ecc" in faults:
        assert "2 uncorrectable ECC errors" in gpuwhy("env").stdout
