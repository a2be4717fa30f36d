"""The corpus's reader, judge and table, on made-up reports."""

import subprocess
import sys
from pathlib import Path

import pytest
from corpus.scoring.cases import CORPUS, Case, read_cases, select
from corpus.scoring.judge import judge
from corpus.scoring.results import Result, load, save
from corpus.scoring.runner import STDERR, Run, Settings, is_time_to_stop
from corpus.scoring.table import has_passed, row_of, table

CAUSE_LINE = 2


def case_of(expect, *header):
    text = "\n".join([f"# expect: {expect}", "keep(x)  # CAUSE", *(f"# {line}" for line in header)])
    return Case("tuned", Path("made_up.py"), text)


def finding(name, line=CAUSE_LINE, file="/tmp/job.py", severity="warning", **evidence):
    kind, cause = name.split("/")
    found = {"id": kind, "cause": cause, "severity": severity, "where": {"file": file, "line": line}}
    return {**found, "fix": "bound the list", "related": [], "evidence": evidence}


def alert(name, time, outcome="confirmed"):
    kind, cause = name.split("/")
    return {"id": kind, "cause": cause, "time": time, "outcome": outcome}


def judged(case, *findings, alerts=(), steps=(), stdout="", status=0, was_stopped=False):
    report = {"findings": findings, "alerts": alerts, "steps": [{"count": n} for n in steps], "run": {"seconds": 90}}
    return judge(case, Run(status, stdout, "", report, was_stopped))


def test_every_program_of_the_corpus_is_read_and_loses_its_answers():
    for case in read_cases():
        assert case.job_text.count("\n") == case.text.count("\n")
        assert "CAUSE" not in case.job_text and "expect:" not in case.job_text, case.path


def test_long_programs_run_only_when_asked_for():
    def groups(*wanted, with_long=False):
        return {case.group for case in select(read_cases(), wanted, with_long)}

    assert "long" not in groups()
    assert {"tuned", "long"} <= groups(with_long=True)
    assert groups("long") == groups(str(CORPUS / "long")) == {"long"}
    with pytest.raises(ValueError, match="no_such_program"):
        groups("no_such_program")


def test_ray_is_seen_without_a_header():
    assert Case("untuned", Path("a.py"), "# expect: healthy\nfrom ray import tune\n").needs == ["ray"]


@pytest.mark.parametrize(
    "expect, since_ready, stderr, stops",
    [
        ("host-leak/*", 7, "", False),
        ("host-leak/*", 9, "", True),
        ("healthy", 61, "", False),
        ("healthy", 90, "", True),
        ("stalled/lock", 61, "", False),
        ("stalled/lock", 61, "warning[stalled]: it waits", True),
    ],
)
def test_when_a_program_is_stopped(tmp_path, expect, since_ready, stderr, stops):
    (tmp_path / STDERR).write_text(stderr)
    assert is_time_to_stop(case_of(expect, "stop-after: 8"), Settings("", ""), since_ready, tmp_path) == stops


def test_a_right_verdict():
    case = case_of("gpu-leak/pool gpu-leak/tensor", "also: gpu-starved")
    alerts = [alert("gpu-starved/sync", 20), alert("gpu-leak/tensor", 70, "withdrawn"), alert("gpu-leak/tensor", 85)]
    result = judged(case, finding("gpu-starved/sync"), finding("gpu-leak/tensor"), alerts=alerts)
    assert (result.found, result.right_line, result.alert_seconds, result.misses) == (True, True, 70, [])


@pytest.mark.parametrize("place", [{"line": 3}, {"file": "/lib/other.py"}, {"file": None, "line": None}])
def test_a_wrong_line(place):
    result = judged(case_of("host-leak/*"), finding("host-leak/mapping", **place))
    assert (result.found, result.right_line, len(result.misses)) == (True, False, 1)


def test_a_wrong_cause_is_a_lost_fault_and_a_wrong_alarm():
    result = judged(case_of("gpu-oom/leak"), finding("gpu-oom/working-set"))
    assert (result.found, result.right_line, len(result.wrong_alarms)) == (False, False, 1)


def test_a_second_alarm_of_the_expected_kind_is_an_extra():
    result = judged(case_of("host-leak/*"), finding("host-leak/mapping", line=9), finding("host-leak/mapping"))
    assert (result.right_line, result.wrong_alarms) == (True, ["host-leak/mapping at job.py:9"])


def test_a_note_is_enough_only_where_the_header_says_so():
    note = finding("host-leak/mapping", severity="note")
    assert not judged(case_of("host-leak/mapping"), note).found
    assert judged(case_of("note:host-leak/mapping"), note).found
    assert judged(case_of("healthy"), note).misses == []


def test_a_leak_alert_warns_of_running_out():
    result = judged(case_of("gpu-oom/leak"), finding("gpu-oom/leak"), alerts=[alert("gpu-leak/tensor", 64)])
    assert (result.alert_seconds, result.misses) == (64, [])


def test_a_stall_must_be_announced():
    case, stall = case_of("stalled/lock"), finding("stalled/lock")
    assert not judged(case, stall).found
    assert judged(case, stall, alerts=[alert("stalled/lock", 61)]).found


def test_a_withdrawn_alert_is_a_false_alarm():
    result = judged(case_of("healthy"), alerts=[alert("host-leak/mapping", 62, "withdrawn")])
    assert result.misses == ["false alarm host-leak/mapping after 62 s (withdrawn)"]


def test_a_healthy_program_must_end_well_unless_it_is_stopped():
    assert judged(case_of("healthy"), status=1).misses
    assert not judged(case_of("healthy"), status=143, was_stopped=True).misses


@pytest.mark.parametrize("size, steps, are_met", [(1140, 960, True), (1160, 940, False), (None, 0, False)])
def test_truths(size, steps, are_met):
    leak, stdout = finding("gpu-leak/tensor", bytes_per_step=size), "truth steps=1000\ntruth bytes_per_step=1e+03\n"
    result = judged(case_of("gpu-leak/tensor"), leak, steps=[7, steps], stdout=stdout)
    assert result.truths == {"steps": are_met, "bytes_per_step": are_met}
    assert len(result.misses) == (0 if are_met else 2)


@pytest.mark.parametrize(
    "line, misses", [("fix: bound", 0), ("fix: detach", 1), ("not-fix: list", 1), ("kept-by: a", 1)]
)
def test_advice(line, misses):
    assert len(judged(case_of("gpu-leak/tensor", line), finding("gpu-leak/tensor")).misses) == misses


RESULTS = [
    Result("tuned", "a", False, found=True, right_line=True, alert_seconds=60, truths={"steps": True}),
    Result("tuned", "b", False, found=True, alert_seconds=70),
    Result("tuned", "c", True),
    Result("tuned", "d", False, skipped_for="gpu", right_line=False),
    Result("untuned", "e", False, right_line=False, wrong_alarms=["x"], truths={"steps": False}, misses=["lost"]),
    Result("untuned", "f", True, wrong_alarms=["y"], misses=["false alarm y"]),
]


def test_groups_are_counted_apart():
    assert row_of("tuned", RESULTS) == ["tuned", "3", "1", "2/2", "1/1", "0/1", "0/2", "1/1", "65 s (2/2)"]
    assert row_of("untuned", RESULTS) == ["untuned", "2", "0", "0/1", "0/1", "1/1", "1/1", "0/1", "none (0/1)"]
    assert table(RESULTS).endswith("gpu (1).\nmiss  untuned/e: lost\nmiss  untuned/f: false alarm y")


def test_only_untuned_programs_may_miss():
    assert has_passed(RESULTS)
    assert not has_passed([*RESULTS, Result("long", "g", False, misses=["lost"])])
    assert not has_passed([RESULTS[3]])


def test_results_of_two_machines(tmp_path):
    on_gpu = Result("tuned", "d", False, misses=["lost"])
    folders = [tmp_path / "gpu", tmp_path / "cpu"]
    for folder, results in zip(folders, [[on_gpu], RESULTS]):
        folder.mkdir()
        for result in results:
            save(result, folder)
    assert [result for result in load(folders) if result.name == "d"] == [on_gpu]
    done = subprocess.run([sys.executable, CORPUS / "score.py", "--from", *folders], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, table(load(folders)) + "\n")
