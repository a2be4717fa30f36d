"""Holds what gpuwhy said of a program against what is expected of it."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Dict

from .cases import Case
from .results import Result
from .runner import Run

Json = Dict[str, Any]

TRUTH = re.compile(r"^truth (\w+)=([-+]?[\d.]+(?:e[-+]?\d+)?)$", re.M)
TOLERANCE, STEPS_TOLERANCE = 0.15, 0.05
# A loop is seen only once it has turned, so a short one may lose this many.
UNSEEN_STEPS = 2
# While the job runs, the fault that ends in the first of these is announced as the second.
FOREWARNINGS = {"gpu-oom/leak": "gpu-leak", "host-oom/leak": "host-leak"}


def name_of(finding: Json) -> str:
    return f"{finding['id']}/{finding['cause']}"


def is_expected(case: Case, finding: Json) -> bool:
    for word in case.words("expect"):
        least, _, pattern = word.rpartition(":")
        if fnmatchcase(name_of(finding), pattern) and (least == "note" or finding["severity"] != "note"):
            return True
    return False


def is_marked(case: Case, mark: str, where: Json | None) -> bool:
    return bool(where and Path(where["file"] or "").name == case.job_file and where["line"] in case.marked_lines(mark))


def place_of(where: Json | None) -> str:
    return f"{Path(where['file']).name}:{where['line']}" if where and where["file"] else "no line"


def alerts_of_fault(case: Case, report: Json) -> list[Json]:
    ids = case.expected_ids | {FOREWARNINGS[word] for word in case.words("expect") if word in FOREWARNINGS}
    return [alert for alert in report["alerts"] if alert["id"] in ids]


def wrong_alarms(case: Case, report: Json, fault: Json | None) -> list[str]:
    allowed = case.words("also")
    alarms = [f for f in report["findings"] if f["severity"] != "note" and f is not fault and f["id"] not in allowed]
    told_of = {*allowed, *(alarm["id"] for alarm in alarms), *(alert["id"] for alert in alerts_of_fault(case, report))}
    alerts = [alert for alert in report["alerts"] if alert["id"] not in told_of]
    return [f"{name_of(alarm)} at {place_of(alarm['where'])}" for alarm in alarms] + [
        f"{name_of(alert)} after {alert['time']:.0f} s ({alert['outcome']})" for alert in alerts
    ]


def miss_of_truth(key: str, truth: float, report: Json, fault: Json | None) -> str | None:
    if key == "steps":
        figures = [loop["count"] for loop in report["steps"]]
        margin = max(STEPS_TOLERANCE * truth, UNSEEN_STEPS)
    else:
        figure = fault["evidence"].get(key) if fault else None
        figures = [figure] if isinstance(figure, (int, float)) else []
        margin = TOLERANCE * abs(truth)
    if any(abs(figure - truth) <= margin for figure in figures):
        return None
    return f"{key} is {' or '.join(f'{figure:g}' for figure in figures) or 'not given'}, and in truth {truth:g}"


def misses_in_advice(case: Case, fault: Json) -> list[str]:
    header, fix, misses = case.header, fault["fix"] or "", []
    holdups = [place["where"] for place in fault["related"] if place["label"] == "the holdup"]
    if case.marked_lines("HOLDUP") and not any(is_marked(case, "HOLDUP", where) for where in holdups):
        misses.append(f"the holdup is put at {', '.join(map(place_of, holdups)) or 'no line'}")
    if not fix:
        misses.append("no fix is given")
    elif not re.search(header.get("fix", ""), fix, re.I):
        misses.append(f"the fix does not match `{header['fix']}`")
    if "not-fix" in header and re.search(header["not-fix"], fix, re.I):
        misses.append(f"the fix matches `{header['not-fix']}`")
    holders = fault.get("kept_by", [])[:3]
    if "kept-by" in header and not any(re.search(header["kept-by"], holder["path"]) for holder in holders):
        misses.append(f"no holder matches `{header['kept-by']}`")
    return misses


def unjudged(case: Case) -> Result:
    """Nothing is found yet, so a program that could not run counts against every column that it belongs in."""
    has_line = not case.is_healthy and case.marked_lines("CAUSE")
    return Result(case.group, case.name, case.is_healthy, right_line=False if has_line else None)


def judge_fault(case: Case, report: Json, fault: Json, result: Result) -> None:
    result.alert_seconds = min((alert["time"] for alert in alerts_of_fault(case, report)), default=None)
    is_stall = fault["id"] == "stalled" and fault["severity"] != "note"
    result.found = not is_stall or result.alert_seconds is not None
    if not result.found:
        result.misses.append("the stall was told only at the end")
    if lines := case.marked_lines("CAUSE"):
        result.right_line = is_marked(case, "CAUSE", fault["where"])
        if not result.right_line:
            result.misses.append(f"blames {place_of(fault['where'])}, not line {' or '.join(map(str, lines))}")
    result.misses += misses_in_advice(case, fault)


def judge(case: Case, run: Run) -> Result:
    report, result = run.report, unjudged(case)
    result.run_seconds = report["run"]["seconds"]
    candidates = [finding for finding in report["findings"] if is_expected(case, finding)]
    # Of several, the one at the marked line is the fault, and the other alarms are extras.
    candidates.sort(key=lambda finding: not is_marked(case, "CAUSE", finding["where"]))
    fault = candidates[0] if candidates else None
    if fault:
        judge_fault(case, report, fault, result)
    elif not case.is_healthy:
        result.misses.append(f"{' or '.join(case.words('expect'))} is not found (exit status {run.status})")
    elif run.status and not run.was_stopped:
        result.misses.append(f"it is healthy, but its exit status is {run.status}")

    result.wrong_alarms = wrong_alarms(case, report, fault)
    result.misses += [f"{'false' if case.is_healthy else 'wrong'} alarm {alarm}" for alarm in result.wrong_alarms]
    for key, truth in dict(TRUTH.findall(run.stdout)).items():
        miss = miss_of_truth(key, float(truth), report, fault)
        result.truths[key] = not miss
        if miss:
            result.misses.append(miss)
    return result
