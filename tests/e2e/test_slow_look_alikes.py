"""Jobs that only look slow, and slow ones that are easily missed."""

import sys
import textwrap

import altered
import pytest
from conftest import PROGRAMS, alarms_of, report_of, unpacked
from watching import Watched

pytest_plugins = ["fake.fixtures"]

START = "import os, time\nimport fake_cuda as cuda\nfrom fake_torch import Tensor\n"


@pytest.fixture
def job(gpu, run, tmp_path):
    def record(code):
        (tmp_path / "job.py").write_text(START + textwrap.dedent(code))
        return report_of("--why-not", run(sys.executable, "job.py").recording)

    return record


def test_paced_workers_that_never_wait_for_each_other_have_no_straggler(gpu, job):
    gpu.set(FAKE_GPU_COUNT=2)
    report = job("""
        is_child = os.fork() == 0
        cuda.start(int(is_child))
        start = time.monotonic()
        for frame in range(120):
            image = Tensor(1 << 20)
            cuda.launch(0.11 if is_child else 0.03)
            cuda.synchronize()
            time.sleep(max(0, start + (frame + 1) * 0.13 - time.monotonic()))
        is_child or os.wait()
        """)
    assert alarms_of(report) == []


def test_work_that_starts_after_a_warm_up_and_stays_level_is_no_slowdown(job):
    report = job("""
        cuda.start()
        for step in range(200):
            batch = Tensor(1 << 20)
            cuda.launch(0.047)
            cuda.synchronize()
            time.sleep(0.04 if step > 80 else 0)
        """)
    assert alarms_of(report) == []


def test_a_last_quarter_that_is_seven_times_as_slow_is_mentioned(job):
    report = job("""
        cuda.start()
        for step in range(200):
            batch = Tensor(1 << 20)
            cuda.launch(0.047)
            cuda.synchronize()
            time.sleep(0.3 if step > 150 else 0)
        """)
    assert "slow" in [entry["id"] for entry in report["findings"] + report["why_not"]]


def test_a_first_rank_with_a_loop_of_its_own_hides_no_straggler(tmp_path):
    recordings = [unpacked(f"time/straggler_rank{rank}", tmp_path) for rank in range(3)]
    with altered.opened(recordings[0]) as database:
        database.execute("UPDATE frame SET line = line + 100 WHERE is_user")
    assert [alarm["cause"] for alarm in alarms_of(report_of(*recordings))] == ["straggler"]


def test_a_loop_with_the_samplers_period_is_seen_in_all_its_parts(job):
    report = job("""
        cuda.start()
        start = time.monotonic()
        for frame in range(200):
            image = Tensor(1 << 20)
            cuda.launch(0.05)
            cuda.synchronize()
            time.sleep(max(0, start + (frame + 1) * 0.1 - time.monotonic()))
        """)
    shares = {part["phase"]: part["share"] for part in report["time"]["parts"]}
    assert shares["waiting for the GPU"] == pytest.approx(0.5, abs=0.25)


def test_a_second_cause_is_announced_too(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("watching.PATIENCE", 90)
    gpu.set(FAKE_NVML="hot")
    source = (PROGRAMS / "time" / "on_gpu.py").read_text().replace("step / 2000", "step / 4000")
    (tmp_path / "job.py").write_text(source)
    with Watched(tmp_path, [sys.executable, "job.py", "history"], stall_after=60) as job:
        job.wait_for("steps get slower")
        monkeypatch.setattr("watching.PATIENCE", 10)
        job.wait_for("slowed down by heat")


@pytest.mark.parametrize("name", ["with_few_samples", "on_an_uneven_machine", "with_a_busy_start"])
def test_steps_that_use_ever_more_cpu_are_not_put_down_to_the_machine(name, tmp_path):
    (alarm,) = alarms_of(report_of(unpacked(f"time/slowdown_{name}", tmp_path)))
    assert (alarm["cause"], alarm["where"]["line"]) == ("slowdown", 19)
