"""Recordings of format 2 from an H100 (driver 580, CUDA 13, PyTorch 2.11, JAX 0.11, CuPy 14).

Those of leaks and caches on the host are from a machine without a GPU (PyTorch 2.10).
The verdicts are model-labelled, and the figures are those that each program printed of itself.
"""

import sqlite3
from contextlib import closing

import pytest
from conftest import FIXTURES, alarms_of, report_of, unpacked

MIB = 2**20
# The cause, its line, the steps and the bytes that each kept.
LEAKS = {
    "leak_in_hook": ("tensor", 18, 400, 2 * MIB),
    "leak_jax_snapshots": ("tensor", 29, 380, 2 * MIB),
    "leak_cupy_views": ("pool", 13, 330, 4 * MIB),
    "leak_early_return": ("allocation", 25, 640, 2 * MIB),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_has_its_line_and_its_steps(name, tmp_path):
    cause, line, steps, bytes_per_step = LEAKS[name]
    path = unpacked(f"steps/{name}", tmp_path)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
    report = report_of(path)
    (leak,) = alarms_of(report)
    assert (leak["id"], leak["cause"], leak["where"]["line"]) == ("gpu-leak", cause, line)
    assert report["steps"][0]["count"] == steps
    assert leak["evidence"]["bytes_per_step"] == pytest.approx(bytes_per_step, rel=0.1)


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in FIXTURES.glob("steps/healthy_*")))
def test_no_alarm(name, tmp_path):
    assert alarms_of(report_of(unpacked(f"steps/{name}", tmp_path))) == []


def test_graphs_that_fill_the_gpu_are_a_leak_whose_alert_is_confirmed(tmp_path):
    report = report_of(unpacked("steps/graph_per_length", tmp_path))
    assert [(alarm["id"], alarm["cause"]) for alarm in alarms_of(report)] == [("gpu-oom", "leak")]
    assert [(alert["cause"], alert["outcome"]) for alert in report["alerts"]] == [("graph", "confirmed")]


def test_a_cache_that_was_emptied_is_not_blamed(tmp_path):
    (alarm,) = alarms_of(report_of(unpacked("steps/sibling_emptied_cache", tmp_path)))
    assert (alarm["id"], alarm["cause"]) == ("gpu-oom", "other-process")


def test_a_leak_whose_teardown_was_read_under_an_earlier_stamp(tmp_path):
    (alarm,) = alarms_of(report_of(unpacked("steps/teardown_read_late", tmp_path)))
    assert alarm["evidence"]["bytes_per_step"] == pytest.approx(400_000, rel=0.05)


def test_a_leak_beside_a_loader_workers_cache_is_still_found(tmp_path):
    (alarm,) = alarms_of(report_of(unpacked("steps/leak_beside_worker_cache", tmp_path)))
    assert (alarm["id"], alarm["where"]["line"]) == ("host-leak", 23)


def test_a_loader_workers_unseen_turns_are_not_taken_for_slow_steps(tmp_path):
    report = report_of("--why-not", "--to", 20, unpacked("steps/leak_beside_worker_cache", tmp_path))
    assert "slow" not in [entry["id"] for entry in report["findings"] + report["why_not"]]


def test_a_steady_leak_is_found_though_the_heap_around_it_slows(tmp_path):
    (alarm,) = alarms_of(report_of(unpacked("steps/leak_in_settling_heap", tmp_path)))
    assert (alarm["id"], alarm["where"]["line"]) == ("host-leak", 24)
    assert alarm["evidence"]["bytes_per_step"] == pytest.approx(2 * MIB * 12 / 30, rel=0.1)
