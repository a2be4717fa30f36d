"""`gpu-starved`, on the fake GPU."""

import os
import sys

import pytest
from conftest import PROGRAMS, marked_lines, needed_python

pytest_plugins = ["fake.fixtures"]

STARVES, ON_GPU = PROGRAMS / "stalls" / "starves.py", PROGRAMS / "stalls" / "on_gpu.c"


def assert_starved(done, cause, source, mark):
    finding = done.only_alarm(f"gpu-starved/{cause}")
    assert finding["where"]["file"] == str(source)
    assert finding["where"]["line"] in marked_lines(source, mark)
    assert finding["evidence"]["idle_share"] >= 0.6
    assert finding["fix"]
    return finding


def test_a_loader_wait_is_followed_into_its_workers(run, gpu):
    done = run(needed_python("full"), STARVES, "slow_loader")
    finding = assert_starved(done, "input-pipeline", STARVES, "# slow_loader")
    assert finding["evidence"]["busy_workers"] == 2
    assert [finding["related"][0]["where"]["line"]] == marked_lines(STARVES, "the wait of slow_loader.")


@pytest.mark.parametrize(
    ("how", "cause"), [("slow_producer", "input-pipeline"), ("recompiles", "recompiling"), ("host_work", "host-code")]
)
def test_python_causes(run, gpu, how, cause):
    gpu.set(FAKE_PJRT_COMPILE_MS=100)
    assert_starved(run(sys.executable, STARVES, how), cause, STARVES, f"# {how}")


@pytest.mark.parametrize(("how", "cause"), [("small_waits", "sync"), ("host_work", "host-code")])
def test_native_causes(run, gpu, how, cause):
    gpu.set(FAKE_CUDA_SPIN=1)
    assert_starved(run(gpu.compile(ON_GPU), how), cause, ON_GPU, f"// {how}")


@pytest.mark.alone
@pytest.mark.skipif(os.cpu_count() == 1, reason="a job cannot be confined to a part of one CPU")
def test_a_job_confined_to_too_few_cpus(run, gpu):
    finding = assert_starved(run(sys.executable, STARVES, "crowded"), "cpu-quota", STARVES, "# host_work")
    assert finding["evidence"]["cpu_limit"] == 1


@pytest.mark.parametrize("how", ["paced", "busy_gpu"])
def test_no_alarm_without_both_an_idle_gpu_and_a_cause(run, gpu, how):
    done = run(sys.executable, STARVES, how)
    assert (done.status, done.alarms) == (0, [])
