"""Where a real recording is cut, how fast its machine was, and how long it rests at its end change no alarm."""

import random

import altered
import pytest
from conftest import FIXTURES, alarms_of, report_of, unpacked

SEED, TRIALS = 20261229, 4
NAMES = sorted(f"{path.parent.name}/{path.name.split('.')[0]}" for path in FIXTURES.glob("*/*.gpuwhy.xz"))
HEALTHY = [name for name in NAMES if "/healthy_" in name]
LEAKING = [name for name in NAMES if "/leak_" in name or "kept" in name]


def alarms(report):
    return sorted((alarm["id"], alarm["cause"], (alarm["where"] or {}).get("line", 0)) for alarm in alarms_of(report))


def draws(name, low, high):
    generator = random.Random(f"{SEED} {name}")
    return [generator.uniform(low, high) for _ in range(TRIALS)]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_cut_raises_no_alarm(name, tmp_path):
    whole = alarms(report_of(unpacked(name, tmp_path)))
    for share in draws(name, 0.05, 1):
        path = unpacked(name, tmp_path)
        time = share * altered.duration(path)
        assert set(alarms(report_of("--to", time, path))) <= set(whole), f"with --to {time}"
        altered.cut(path, time)
        report = report_of(path)
        assert set(alarms(report)) <= set(whole), f"cut at {time} s"
        assert "the end of the run" in [gap["what"] for gap in report["not_checked"]]


@pytest.mark.parametrize("name", LEAKING)
def test_a_cut_leak_is_found_or_listed_and_the_cut_is_stated(name, tmp_path):
    (*_, leak) = [alarm for alarm in alarms_of(report_of(unpacked(name, tmp_path))) if alarm["id"].endswith("-leak")]
    for share in draws(name, 0.7, 1):
        time = leak["from"] + share * (leak["to"] - leak["from"])
        report = report_of("--why-not", "--to", time, unpacked(name, tmp_path))
        assert leak["id"] in [entry["id"] for entry in report["findings"] + report["why_not"]], f"with --to {time}"
        assert "the end of the run" in [gap["what"] for gap in report["not_checked"]]


@pytest.mark.parametrize("name", HEALTHY + LEAKING)
def test_a_slower_machine_changes_no_alarm(name, tmp_path):
    whole = alarms(report_of(unpacked(name, tmp_path)))
    for power in draws(name, 0, 5):
        path = unpacked(name, tmp_path)
        altered.stretch(path, 2**power)
        assert alarms(report_of(path)) == whole, f"{2**power} times as slow"


@pytest.mark.parametrize("name", HEALTHY + LEAKING + ["stalls/item_in_loop", "unused/trainer_on_cpu"])
def test_a_rest_at_the_end_changes_no_alarm(name, tmp_path):
    report = report_of(unpacked(name, tmp_path))
    if report["run"]["exit_code"] != 0:
        pytest.skip("a job that fails does not rest first")
    for seconds in draws(name, 1, 55):
        path = unpacked(name, tmp_path)
        altered.rest(path, seconds)
        assert alarms(report_of(path)) == alarms(report), f"after {seconds} s of rest"
