"""`gpuwhy compare` on speed, and on folders of ranks."""

import json

import altered
import pytest
from conftest import PROGRAMS, gpuwhy, marked_lines, unpacked

(PAUSES,) = marked_lines(PROGRAMS / "time" / "on_gpu.py", "PAUSES")


def compared(*arguments):
    done = gpuwhy("compare", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def comparison(before, after):
    return json.loads(compared("--format", "json", before, after))["comparisons"][0]


def recordings(folder, *names):
    return [unpacked(f"time/{name}", folder) for name in names]


def folder_of(job, parent):
    (parent / job).mkdir()
    recordings(parent / job, *(f"{job}_rank{rank}" for rank in range(3)))
    return parent / job


def test_a_faster_run_has_its_factor_and_the_line_that_went(tmp_path):
    speed = comparison(*recordings(tmp_path, "pauses", "healthy_busy"))["speed"]
    assert speed["is_clear"] and speed["speedup_error"] < 0.3
    assert speed["speedup"] == pytest.approx((0.047 + 0.11) / 0.047, abs=speed["speedup_error"])
    (line,) = speed["lines"]
    assert (line["where"]["line"], line["phase"]) == (PAUSES, "sleeping or waiting")
    assert (line["seconds_before"], line["seconds_after"]) == (pytest.approx(0.11, rel=0.1), 0)


def test_the_other_way_round_it_is_slower_by_as_much(tmp_path):
    slow, fast = recordings(tmp_path, "pauses", "healthy_busy")
    there, back = comparison(slow, fast)["speed"], comparison(fast, slow)["speed"]
    assert there["speedup"] * back["speedup"] == pytest.approx(1)
    assert [(line["where"]["line"], line["seconds_before"]) for line in back["lines"]] == [(PAUSES, 0)]
    for name in ("text", "markdown"):
        assert f"{there['speedup']:.2f} times as fast, give or take" in compared("--format", name, slow, fast)
        assert f"{there['speedup']:.2f} times as slow, give or take" in compared("--format", name, fast, slow)


def test_two_runs_of_one_job_are_within_noise(tmp_path):
    runs = recordings(tmp_path, "healthy_busy", "healthy_busy_again")
    speed = comparison(*runs)["speed"]
    assert (speed["speedup"], speed["is_clear"], speed["lines"]) == (pytest.approx(1, abs=0.02), False, [])
    assert "ms: the difference is within noise" in compared(*runs)


@pytest.mark.parametrize(("factor", "is_clear"), [(1.03, False), (1.25, True)])
def test_a_known_change_of_speed_is_measured(tmp_path, factor, is_clear):
    runs = recordings(tmp_path, "healthy_busy", "healthy_busy_again")
    altered.stretch(runs[1], factor)
    speed = comparison(*runs)["speed"]
    assert (speed["speedup"], speed["is_clear"]) == (pytest.approx(1 / factor, rel=0.02), is_clear)


def test_a_run_without_steps_has_no_speed(tmp_path):
    runs = unpacked("gpu/healthy_training", tmp_path), unpacked("time/healthy_busy", tmp_path)
    assert comparison(*runs)["speed"] is None and comparison(*reversed(runs))["speed"] is None
    assert "speed:" not in compared(*runs)


def test_a_folder_of_ranks_is_one_run(tmp_path):
    before, after = folder_of("straggler", tmp_path), folder_of("even", tmp_path)
    text = compared(before, f"{after}/")
    assert "even against straggler: the fix worked" in text and "vanished: slow/straggler at ranks.py:" in text
    speed = comparison(before, after)["speed"]
    assert speed["is_clear"] and speed["speedup"] == pytest.approx(2.4, abs=0.1)
    assert "appeared: slow/straggler" in compared(after, before)


def test_a_folder_without_recordings_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    done = gpuwhy("compare", tmp_path / "empty", folder_of("even", tmp_path))
    assert done.returncode != 0 and done.stdout == "" and "empty" in done.stderr
