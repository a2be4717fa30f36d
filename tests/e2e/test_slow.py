"""The `slow` finding. The recordings are of tests/programs/time, and of tests/corpus/tuned on a real GPU."""

import sqlite3
import sys
from contextlib import closing

import altered
import pytest
from conftest import PROGRAMS, alarms_of, gpuwhy, marked_lines, report_of, unpacked
from watching import Watched

pytest_plugins = ["fake.fixtures"]

RANKS, ON_GPU = PROGRAMS / "time" / "ranks.py", PROGRAMS / "time" / "on_gpu.py"


def names(findings):
    return [f"{finding['id']}/{finding['cause']}" for finding in findings]


def only_alarm(report, name):
    assert names(alarms_of(report)) == [name]
    return alarms_of(report)[0]


def of_slow(entries):
    return [entry for entry in entries if entry["id"] == "slow"]


def ranks_of(job, folder, ranks=range(3)):
    return [unpacked(f"time/{job}_rank{rank}", folder) for rank in ranks]


def change(recording, statement):
    with closing(sqlite3.connect(recording)) as database, database:
        assert database.execute(statement).rowcount


def test_a_slow_nccl_rank_is_found_though_the_gpu_looks_busy(tmp_path):
    report = report_of(unpacked("time/nccl_slow_rank", tmp_path))
    finding = only_alarm(report, "slow/straggler")
    assert report["time"]["gpu_busy"] > 0.95 and report["time"]["sm_activity"] < 0.05
    assert finding["where"]["process"] == "forked worker 0" and "sum(i * i" in finding["where"]["source"]
    (waiting,) = finding["related"]
    assert waiting["where"]["source"].strip() == "loss.item()" and waiting["where"]["pid"] != finding["where"]["pid"]
    assert finding["evidence"]["ranks_in_step"] == 2 and finding["evidence"]["waiting_share"] > 0.8
    assert "counts as busy" in finding["notes"][0]


def test_a_slow_gloo_rank_is_found_within_one_recording(tmp_path):
    finding = only_alarm(report_of(unpacked("time/gloo_straggler", tmp_path)), "slow/straggler")
    assert [finding["where"]["line"]] == marked_lines(RANKS)
    # The first of the forked processes is rank 1.
    assert finding["where"]["process"] == "forked worker 0"
    assert finding["evidence"]["ranks_in_step"] == 3 and finding["notes"] == []


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 1, 0), (0, 1)])
def test_a_slow_rank_is_found_across_recordings(tmp_path, order):
    finding = only_alarm(report_of(*ranks_of("straggler", tmp_path, order)), "slow/straggler")
    assert finding["summary"].startswith("rank 1 ") and finding["ranks"] == "1"
    assert [finding["where"]["line"]] == marked_lines(RANKS)
    assert (finding["evidence"]["rank"], finding["evidence"]["ranks_in_step"]) == (1, len(order))


def test_the_promised_speedup_is_near_that_of_the_mended_job(tmp_path):
    before, after = (report_of(*ranks_of(job, tmp_path)) for job in ("straggler", "even"))
    real = before["time"]["step_seconds"] / after["time"]["step_seconds"]
    assert only_alarm(before, "slow/straggler")["evidence"]["best_speedup"] == pytest.approx(real, rel=0.25)


@pytest.mark.parametrize(("job", "ranks"), [("even", (0, 1, 2)), ("straggler", (0, 2))])
def test_ranks_that_wait_alike_are_checked_and_not_blamed(tmp_path, job, ranks):
    report = report_of(*ranks_of(job, tmp_path, ranks))
    assert of_slow(report["findings"]) == [] and "slow ranks" in report["checked"]


@pytest.mark.parametrize("rank", range(3))
def test_one_rank_alone_is_neither_blamed_nor_cleared(tmp_path, rank):
    report = report_of(*ranks_of("straggler", tmp_path, [rank]))
    assert of_slow(report["findings"]) == [] and "slow ranks" not in report["checked"]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM fact WHERE key IN ('run.rank', 'run.world_size')",
        "UPDATE fact SET value = '0' WHERE key = 'run.rank'",
        "UPDATE frame SET file = 'other.py' WHERE is_user",
    ],
    ids=["no-rank", "one-rank-twice", "another-program"],
)
def test_recordings_that_may_not_wait_for_each_other_have_no_straggler(tmp_path, statement):
    recordings = ranks_of("straggler", tmp_path, (0, 1))
    change(recordings[1], statement)
    assert of_slow(report_of(*recordings)["findings"]) == []


def test_ranks_at_different_speeds_are_not_in_step(tmp_path):
    recordings = ranks_of("straggler", tmp_path, (0, 1))
    altered.stretch(recordings[1], 1.5)
    assert of_slow(report_of(*recordings)["findings"]) == []


def test_a_rank_that_only_checkpoints_is_a_note(tmp_path):
    report = report_of(unpacked("time/healthy_gloo_checkpoints", tmp_path))
    (note,) = of_slow(report["findings"])
    assert alarms_of(report) == [] and note["where"]["function"] == "upload_checkpoint"
    assert "now and then" in note["summary"]


def test_a_slowdown_is_found_at_the_line_that_grows(tmp_path):
    finding = only_alarm(report_of(unpacked("time/history", tmp_path)), "slow/slowdown")
    assert [finding["where"]["line"]] == marked_lines(ON_GPU)
    # The middles of the first and last quarters are steps 36 and 211, and each step adds half a millisecond.
    truth = {"early_step_seconds": 0.047 + 0.018, "late_step_seconds": 0.047 + 0.105, "line_step_seconds": 0.105}
    assert finding["evidence"] == pytest.approx(truth, rel=0.15)


def test_a_short_part_of_a_slowdown_is_none(tmp_path):
    report = report_of("--from", 18, unpacked("time/history", tmp_path))
    assert of_slow(report["findings"]) == [] and "step time" in report["checked"]


@pytest.mark.parametrize("name", ["healthy_curriculum", "healthy_longer_kernels", "healthy_longer_inputs"])
def test_steps_that_lengthen_with_their_inputs_are_no_fault(tmp_path, name):
    report = report_of("--why-not", unpacked(f"time/{name}", tmp_path))
    assert alarms_of(report) == [] and of_slow(report["findings"]) == []
    (excused,) = of_slow(report["why_not"])
    assert excused["cause"] == "slowdown" and "inputs lengthen" in str(excused)


@pytest.mark.parametrize("cause", ["straggler", "slowdown", "throttled"])
def test_each_cause_is_explained(cause):
    done = gpuwhy("explain", f"slow/{cause}")
    assert done.returncode == 0 and "Fix:" in done.stdout


@pytest.mark.parametrize(("fault", "part"), [("hot", "cooling"), ("power-brake", "power supply")])
def test_a_gpu_that_is_held_back_is_a_fault(gpu, run, fault, part):
    gpu.set(FAKE_NVML=fault, FAKE_GPU_COUNT=2, CUDA_VISIBLE_DEVICES=1)
    finding = run(sys.executable, ON_GPU, "busy", 120).only_alarm("slow/throttled")
    # Both GPUs are held back, but the job is on one.
    assert finding["where"]["device"] == 1 and part in finding["fix"]
    assert finding["evidence"] == pytest.approx({"throttled_share": 1, "clock_share": 0.5}, abs=0.05)


@pytest.mark.parametrize(("fault", "is_checked"), [("power-cap", True), ("no-clocks", False)])
def test_the_power_cap_and_unknown_clocks_are_no_fault(gpu, run, fault, is_checked):
    gpu.set(FAKE_NVML=fault)
    report = run(sys.executable, ON_GPU, "busy", 120).report
    assert of_slow(report["findings"]) == [] and ("GPU clocks" in report["checked"]) == is_checked


def test_it_is_announced_while_the_job_runs(gpu, tmp_path, monkeypatch):
    # Nothing is announced before a minute of steady running, for which the job mostly sleeps.
    monkeypatch.setattr("watching.PATIENCE", 200)
    gpu.set(FAKE_NVML="hot")
    with Watched(tmp_path, [sys.executable, ON_GPU, "busy"], stall_after=60) as job:
        job.wait_for("warning[slow]: GPU 0 is slowed down by heat")
        assert job.process.poll() is None
        done = job.stop()
    done.only_alarm("slow/throttled")
    assert names(done.report["alerts"]) == ["slow/throttled"] and "is confirmed" in done.stderr
