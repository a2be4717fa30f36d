"""`gpuwhy compare` says that a fix worked only when it did."""

import json

import made_up
import pytest
from conftest import gpuwhy
from made_up import MIB


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    facts = {"run.label": "before", "env.package.torch": "2.10", "run.job_id": 1, "env.memory_available": 1e9}
    return made_up.training(tmp_path_factory.mktemp("compare") / "before.gpuwhy", facts=facts)


def compare(*recordings):
    done = gpuwhy("compare", "--format", "json", *recordings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def changes(entries):
    return [(entry["change"], entry["what"], entry["where"]["line"]) for entry in entries]


@pytest.mark.parametrize(
    "later, outcome, reason",
    [
        ({"leak": 0}, "fixed", "MiB/s to 0 B/s"),
        ({"leak": 8.3 * MIB}, "unchanged", "within noise"),
        ({"leak": 4 * MIB, "launches": 50}, "unchanged", "within noise"),  # it only runs slower
        ({"facts": {"run.suppress": "gpu-leak"}}, "unchanged", "still there"),
        ({"source": "kept += [model(batch)]"}, "unchanged", "still there"),
        ({"leak": 6 * MIB, "launches": 0}, "unchanged", "per second"),  # the machine may have been busier
        ({"leak": 2 * MIB}, "improved", "still there"),
        ({"leak": 16 * MIB}, "worse", "still there"),
        ({"leak": 0, "seconds": 0.3}, "inconclusive", "too short"),
        ({"leak": 0, "seconds": 5, "exit_code": 1}, "inconclusive", "status 1"),
        ({"on_gpu": False}, "inconclusive", "no use of a GPU"),
    ],
)
def test_the_outcome(tmp_path, before, later, outcome, reason):
    (comparison,) = compare(before, made_up.training(tmp_path / "later.gpuwhy", **later))["comparisons"]
    assert comparison["outcome"] == outcome and reason in comparison["reasons"][0], comparison


def test_a_short_run_does_not_clear_a_slow_leak(tmp_path):
    slow = made_up.training(tmp_path / "slow.gpuwhy", leak=MIB / 100, seconds=86400)
    (comparison,) = compare(slow, made_up.training(tmp_path / "short.gpuwhy", leak=0))["comparisons"]
    assert comparison["outcome"] == "inconclusive" and "too short for a leak" in comparison["reasons"][0]


def test_a_new_problem_is_worse_and_two_clean_runs_are_within_noise(tmp_path, before):
    clean = made_up.training(tmp_path / "clean.gpuwhy", leak=0)
    leaking, same = compare(clean, before, clean)["comparisons"]
    assert leaking["outcome"] == "worse" and changes(leaking["findings"]) == [("appeared", "gpu-leak/allocation", 41)]
    assert same["outcome"] == "healthy" and "within noise" in same["reasons"][0]
    assert (same["run"], same["against"]) == ("clean.gpuwhy (3)", "clean.gpuwhy (1)")


def test_lines_that_moved_are_the_same_lines(tmp_path, before):
    moved = made_up.training(tmp_path / "moved.gpuwhy", line=77, file="/copy/train_v2.py")
    fixed = made_up.training(tmp_path / "fixed.gpuwhy", line=77, leak=0)
    rewritten = made_up.training(tmp_path / "rewritten.gpuwhy", line=77, leak=0, source="scratch = reserve()")
    moved, fixed, rewritten = compare(before, moved, fixed, rewritten)["comparisons"]
    assert changes(moved["findings"]) == [("remains", "gpu-leak/allocation", 77)] and moved["sites"] == []
    assert changes(fixed["sites"]) == [("stopped growing", "allocations", 77)]
    assert ("vanished", "allocations", 41) in changes(rewritten["sites"])


def test_a_row_per_run_and_what_differs_in_the_environment(tmp_path, before):
    facts = {"run.label": "after", "env.package.torch": "2.11", "run.job_id": 2, "env.memory_available": 2e9}
    after = made_up.training(tmp_path / "after.gpuwhy", leak=0, facts=facts)
    result = compare(before, after)
    first, second = result["runs"]
    assert first["gpu_growth"]["bytes_per_second"] == pytest.approx(8 * MIB, rel=0.02)
    assert first["gpu_growth"]["bytes_per_launch"] == pytest.approx(8 * MIB / 100, rel=0.02)
    assert 0 <= first["gpu_growth"]["bytes_per_second_error"] < MIB and second["gpu_growth"]["bytes_per_second"] == 0
    assert (second["gpu_peak_bytes"], second["host_peak_bytes"]) == (772 * MIB, 1024 * MIB)
    assert (second["launches_per_second"], second["idle_share"]) == pytest.approx((100, 0.1), rel=0.05)
    assert result["comparisons"][0]["environment"] == [{"name": "package.torch", "before": "2.10", "after": "2.11"}]
    assert "after against before: the fix worked" in gpuwhy("compare", before, after).stdout
    assert "`after` against `before`: the fix worked" in gpuwhy("compare", "--format", "markdown", before, after).stdout


def test_the_table_is_split_to_fit_the_width(before):
    table = gpuwhy("compare", before, before, env={"COLUMNS": "60"}).stdout.split(" against ")[0]
    assert max(map(len, table.splitlines())) <= 60 and table.count("before (1)") > 1 and "GPU idle" in table


def test_runs_with_next_to_nothing(tmp_path):
    empty, short = made_up.empty(tmp_path / "empty.gpuwhy"), made_up.one_sample(tmp_path / "short.gpuwhy")
    assert [run["gpu_growth"]["bytes_per_second"] for run in compare(empty, short)["runs"]] == [None, None]
    assert "nan" not in gpuwhy("compare", empty, short).stdout
