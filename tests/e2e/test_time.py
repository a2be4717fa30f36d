"""Where the time goes, and why a GPU is idle. The recordings are of tests/programs/time and tests/corpus/tuned."""

import json
import re

import altered
import made_up
import pytest
from conftest import FIXTURES, PROGRAMS, alarms_of, gpuwhy, marked_lines, report_of, unpacked

ON_GPU = PROGRAMS / "time" / "on_gpu.py"
NAMES = sorted(f"time/{path.name.split('.')[0]}" for path in FIXTURES.glob("time/*.gpuwhy.xz"))
FORMAT_1 = ["gpu/healthy_training", "gpu/overflowed_request", "stalls/slow_loader", "unused/wrong_architecture"]


def time_line(*arguments):
    done = gpuwhy("report", *arguments)
    assert done.returncode == 0, done.stderr
    return " ".join(re.search(r"^  time: +(.*(?:\n   .*)*)", done.stdout, re.MULTILINE)[1].split())


def phases_of(time):
    return {part["phase"]: part for part in time["parts"] if part["phase"]}


def starved(report):
    (finding,) = [finding for finding in report["findings"] if finding["id"] == "gpu-starved"]
    return finding


def strict_json(*arguments):
    done = gpuwhy(*arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


def test_the_time_of_a_known_step(tmp_path):
    recording = unpacked("time/pauses", tmp_path)
    time = report_of(recording)["time"]
    assert time["step_seconds"] == pytest.approx(0.047 + 0.11, rel=0.03) and time["step_seconds_error"] < 0.01
    assert time["gpu_busy"] == pytest.approx(0.3, abs=0.03) and time["start_up_seconds"] <= time["from"] < 2
    assert (time["sm_activity"], time["tensor_activity"], time["rank"]) == (None, None, None)
    (pauses,), (waits,) = marked_lines(ON_GPU, "PAUSES"), marked_lines(ON_GPU, "WAITS")
    assert [(part["phase"], part["share"], part["where"]["line"]) for part in time["parts"]] == [
        ("sleeping or waiting", pytest.approx(0.7, abs=0.05), pauses),
        ("waiting for the GPU", pytest.approx(0.3, abs=0.05), waits),
    ]
    assert time_line(recording) == (
        f"GPU busy 30%; sleeping or waiting 70% (on_gpu.py:{pauses}), waiting for the GPU 30% (on_gpu.py:{waits})"
    )


@pytest.mark.parametrize("name", [*NAMES, "gpu/healthy_training", "stalls/slow_loader"])
def test_the_parts_add_up_to_the_whole(tmp_path, name):
    recording = unpacked(name, tmp_path)
    shares = [part["share"] for part in report_of(recording)["time"]["parts"]]
    assert shares == sorted(shares, reverse=True) and 0.5 < sum(shares) <= 1 + 1e-9
    percents = [int(percent) for percent in re.findall(r"(\d+)%", time_line(recording).rpartition("; ")[2])]
    assert sum(percents) == 100
    assert percents[: len(shares)] == pytest.approx([100 * share for share in shares], abs=1.5)


@pytest.mark.parametrize(
    ("name", "phase", "source"),
    [
        ("time/tiny_policy_steps", "forward", "policy(state)"),
        ("time/tiny_policy_steps", "backward", ".backward()"),
        ("time/tiny_policy_steps", "optimizer", "optimizer.step()"),
        ("time/optax_update_outside_jit", "optimizer", "optimizer.update("),
        ("time/collect_garbage_every_step", "collecting garbage", "gc.collect()"),
        ("time/compile_per_sequence_length", "compiling", "model(collate(prompts))"),
        ("time/nccl_slow_rank", "waiting for the GPU", "loss.item()"),
        ("stalls/slow_loader", "next batch", "for "),
        ("holders/lightning_metric_never_reset", "waiting for the GPU", ".fit("),
    ],
)
def test_a_phase_stands_at_the_line_that_starts_it(tmp_path, name, phase, source):
    assert source in phases_of(report_of(unpacked(name, tmp_path))["time"])[phase]["where"]["source"]


def test_the_real_use_of_the_gpu_stands_beside_its_busy_time(tmp_path):
    assert time_line(unpacked("time/gpu_cupy_sky_maps", tmp_path)).startswith(
        "GPU busy 92% (SMs 81%, tensor cores 11%); "
    )


def test_of_several_ranks_it_says_whose_time_it_is(tmp_path):
    ranks = [unpacked(f"time/even_rank{rank}", tmp_path) for rank in range(3)]
    assert time_line(*ranks).startswith("in rank 0: ") and report_of(*ranks)["time"]["rank"] == 0
    assert time_line(ranks[0]).startswith("sleeping or waiting ")


def test_from_and_to_choose_the_steps(tmp_path):
    time = report_of("--from", 2, "--to", 8, unpacked("time/history", tmp_path))["time"]
    # Steps 33 to 107 are made in that time, and each is half a millisecond longer than the one before.
    assert (time["from"], time["to"], time["step_seconds"]) == (2, 8, pytest.approx(0.047 + 0.035, rel=0.1))


def test_start_up_is_no_part_of_a_step(tmp_path):
    time = report_of(unpacked("time/tiny_policy_steps", tmp_path))["time"]
    assert 12 < time["start_up_seconds"] < time["from"] and "importing" not in phases_of(time)


def test_a_job_that_ends_at_once_has_no_time(tmp_path):
    assert report_of(made_up.empty(tmp_path / "empty.gpuwhy"))["time"] is None


@pytest.mark.parametrize(
    ("name", "cause", "severity", "source", "fix"),
    [
        ("collect_garbage_every_step", "gc", "warning", "gc.collect()", "out of the loop"),
        ("compile_per_sequence_length", "recompiling", "warning", "model(collate(prompts))", "dynamic shapes"),
        ("optax_update_outside_jit", "host-code", "warning", "optimizer.update(", "`jax.jit`"),
        ("tiny_policy_steps", "launch-bound", "note", "while time.monotonic()", "CUDA graph"),
        ("pauses", "unknown", "note", "# PAUSES", "meant to wait"),
    ],
)
def test_an_idle_gpu_is_explained(tmp_path, name, cause, severity, source, fix):
    report = report_of(unpacked(f"time/{name}", tmp_path))
    finding = starved(report)
    assert (finding["cause"], finding["severity"]) == (cause, severity)
    assert source in finding["where"]["source"] and fix in finding["fix"]
    assert alarms_of(report) == ([] if severity == "note" else [finding])
    # The GPU's own work would still take its time.
    assert 1 < finding["evidence"]["best_speedup"] <= 1.001 / (1 - finding["evidence"]["idle_share"])


def test_the_best_speedup_is_that_of_the_job_without_its_fault(tmp_path):
    before, after = (report_of(unpacked(f"time/{name}", tmp_path)) for name in ("pauses", "healthy_busy"))
    real = before["time"]["step_seconds"] / after["time"]["step_seconds"]
    assert starved(before)["evidence"]["best_speedup"] == pytest.approx(real, rel=0.1)


def test_a_launch_bound_job_is_not_called_well(tmp_path):
    recording = unpacked("time/tiny_policy_steps", tmp_path)
    assert "gpuwhy: no alarm, but the GPU was mostly idle;" in gpuwhy("report", recording).stdout
    evidence = starved(report_of(recording))["evidence"]
    assert evidence["launches_per_second"] * evidence["kernel_seconds"] == pytest.approx(1 - evidence["idle_share"])


def test_a_busy_gpu_gets_no_finding(tmp_path):
    report = report_of(unpacked("time/healthy_busy", tmp_path))
    assert report["findings"] == [] and {"step time", "GPU idle time"} <= set(report["checked"])


def test_a_leak_inside_cupys_pool_is_found_by_its_holder(tmp_path):
    (leak,) = alarms_of(report_of(unpacked("time/gpu_cupy_sky_maps", tmp_path)))
    assert (leak["id"], leak["cause"]) == ("gpu-leak", "pool") and "lru_cache(maxsize=N)" in leak["fix"]
    assert "`Geometry.separation`" in leak["summary"] and "this is the loop" in leak["notes"][0]


def check_every_output(recording):
    strict_json("report", "--format", "json", "--why-not", recording)
    strict_json("compare", "--format", "json", recording, recording)
    for name in ("speedscope", "perfetto"):
        strict_json("export", "--format", name, "-o", "-", recording)
    for arguments in (["report"], ["report", "--format", "html"], ["compare", recording]):
        done = gpuwhy(*arguments, recording)
        assert done.returncode == 0 and not re.search(r"\b(nan|inf)\b|\(null\)", done.stdout.split("<script>")[0])


@pytest.mark.parametrize("name", FORMAT_1)
def test_the_oldest_format_gives_numbers_everywhere(tmp_path, name):
    check_every_output(unpacked(name, tmp_path))


@pytest.mark.parametrize("name", ["history", "gloo_straggler"])
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM activity",
        "UPDATE activity SET stack = 0",
        "UPDATE activity SET seconds = 0",
        "UPDATE activity SET to_time = from_time",
        "UPDATE loop SET stack = 0",
        "DELETE FROM series WHERE metric = 'loop.turns'",
        "UPDATE frame SET file = NULL, function = NULL, source = NULL, line = 0",
        "UPDATE frame SET is_user = 0",
    ],
)
def test_a_recording_with_a_part_missing_gives_numbers_everywhere(tmp_path, name, statement):
    recording = unpacked(f"time/{name}", tmp_path)
    with altered.opened(recording) as database:
        database.execute(statement)
    check_every_output(recording)


@pytest.mark.parametrize("after", [0.05, 0.4, 1.2, 4.5])
def test_a_recording_that_ends_in_its_first_steps_gives_numbers_everywhere(tmp_path, after):
    recording = unpacked("time/nccl_slow_rank", tmp_path)
    altered.cut(recording, report_of(recording)["time"]["start_up_seconds"] + after)
    check_every_output(recording)


def test_what_an_optimizer_calls_back_is_not_its_time(tmp_path):
    parts = report_of(unpacked("holders/lightning_metric_never_reset", tmp_path))["time"]["parts"]
    assert sum(part["share"] for part in parts if part["phase"] == "optimizer") < 0.05


def test_a_read_of_the_heap_that_was_torn_names_no_part_of_the_peak(tmp_path):
    parts = report_of(unpacked("holders/lightning_metric_never_reset", tmp_path))["host_peak_parts"]
    assert "<list>" not in [part["path"] for part in parts]
