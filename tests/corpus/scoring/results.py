"""What came of one program, and how it is kept for a table that spans machines."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

SUFFIX = ".result.json"


@dataclass
class Result:
    group: str
    name: str
    is_healthy: bool
    skipped_for: str | None = None
    found: bool = False
    # None if the program marks no line.
    right_line: bool | None = None
    # These are false alarms in a healthy program, and wrong extras in a faulty one.
    wrong_alarms: list[str] = field(default_factory=list)
    truths: dict[str, bool] = field(default_factory=dict)
    alert_seconds: float | None = None
    run_seconds: float | None = None
    # A program passes if this is empty.
    misses: list[str] = field(default_factory=list)


def save(result: Result, folder: Path) -> None:
    (folder / f"{result.name}{SUFFIX}").write_text(json.dumps(asdict(result), indent=2) + "\n")


def load(folders: list[Path]) -> list[Result]:
    """A program counts once: by the last folder in which it ran, or as skipped if it ran in none."""
    results: dict[tuple[str, str], Result] = {}
    for folder in folders:
        paths = sorted(folder.rglob(f"*{SUFFIX}"))
        if not paths:
            raise ValueError(f"{folder} holds no results")
        for path in paths:
            result = Result(**json.loads(path.read_text()))
            if not result.skipped_for or (result.group, result.name) not in results:
                results[result.group, result.name] = result
    return list(results.values())
