"""Sums up results: a row for each group, then what was skipped and each miss."""

from __future__ import annotations

from collections import Counter
from statistics import median

from .cases import GROUPS
from .results import Result

TITLES = [
    "",
    "ran",
    "skipped",
    "faults found",
    "right lines",
    "false alarms",
    "wrong extras",
    "truths",
    "time to alert",
]


def share(flags: list[bool]) -> str:
    return f"{sum(flags)}/{len(flags)}" if flags else "-"


def time_to_alert(faulty: list[Result]) -> str:
    seconds = [result.alert_seconds for result in faulty if result.alert_seconds is not None]
    if not faulty:
        return "-"
    return f"{f'{median(seconds):.0f} s' if seconds else 'none'} ({len(seconds)}/{len(faulty)})"


def row_of(group: str, results: list[Result]) -> list[str]:
    members = [result for result in results if result.group == group]
    ran = [result for result in members if not result.skipped_for]
    faulty = [result for result in ran if not result.is_healthy]
    return [
        group,
        str(len(ran)),
        str(len(members) - len(ran)),
        share([result.found for result in faulty]),
        share([result.right_line for result in faulty if result.right_line is not None]),
        share([bool(result.wrong_alarms) for result in ran if result.is_healthy]),
        share([bool(result.wrong_alarms) for result in faulty]),
        share([is_met for result in ran for is_met in result.truths.values()]),
        time_to_alert(faulty),
    ]


def table(results: list[Result]) -> str:
    rows = [TITLES, *(row_of(group, results) for group in GROUPS)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines += ["", "The time to alert is the median from the start, over the faults that had a live alert."]
    if wanting := Counter(result.skipped_for for result in results if result.skipped_for):
        lines.append(f"Skipped for want of: {', '.join(f'{need} ({count})' for need, count in wanting.most_common())}.")
    for result in sorted(results, key=lambda result: (GROUPS.index(result.group), result.name)):
        lines += [f"miss  {result.group}/{result.name}: {miss}" for miss in result.misses]
    return "\n".join(lines)


def has_passed(results: list[Result]) -> bool:
    """Untuned programs measure and do not gate, or there would be a reason to tune on them."""
    has_run = any(not result.skipped_for for result in results)
    return has_run and not any(result.misses for result in results if result.group != "untuned")
