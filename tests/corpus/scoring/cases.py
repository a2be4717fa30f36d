"""Reads a program of the corpus and what is expected of it. ../README.md describes the format."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(__file__).resolve().parent.parent
GROUPS = ("tuned", "untuned", "long")
COMPILERS = {".c": "cc", ".cc": "c++", ".cu": "nvcc"}
KEYS = ("expect", "also", "why", "needs", "build", "env", "beside", "stop-after", "fix", "not-fix", "kept-by")
HEADER_LINE = re.compile(rf"^(?:#|//) ({'|'.join(KEYS)}): *(.*)$", re.M)
MARK = re.compile(r"[ \t]*(?:#|//) (CAUSE|HOLDUP)[ \t]*$", re.M)
RAY_IMPORT = re.compile(r"^\s*(?:import|from) ray\b", re.M)


@dataclass(frozen=True)
class Case:
    group: str
    path: Path
    text: str

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def header(self) -> dict[str, str]:
        found = HEADER_LINE.findall(self.text)
        return {key: " ".join(value for other, value in found if other == key) for key, _ in found}

    def words(self, key: str) -> list[str]:
        return shlex.split(self.header.get(key, ""))

    @property
    def is_healthy(self) -> bool:
        return self.words("expect") == ["healthy"]

    @property
    def expected_ids(self) -> set[str]:
        return {word.split(":")[-1].split("/")[0] for word in self.words("expect")} - {"healthy"}

    @property
    def needs(self) -> list[str]:
        """What the machine must have. Ray is added unasked, as it must never start outside tests/offline."""
        needs = [need for need in self.words("needs") if need != "alone"]
        if RAY_IMPORT.search(self.text) and "ray" not in needs:
            needs.append("ray")
        if self.path.suffix in COMPILERS:
            needs.append(COMPILERS[self.path.suffix])
        return needs

    @property
    def runs_alone(self) -> bool:
        """A program that fills memory, or is judged by how idle the GPU is, cannot share the machine."""
        is_crowded = self.expected_ids & {"gpu-oom", "host-oom", "gpu-starved"}
        return bool(is_crowded) or "beside" in self.header or "alone" in self.words("needs")

    def marked_lines(self, mark: str) -> list[int]:
        marks = [MARK.search(line) for line in self.text.split("\n")]
        return [number for number, found in enumerate(marks, 1) if found and found[1] == mark]

    @property
    def job_file(self) -> str:
        """gpuwhy reads names and source text, so the program runs under a name that gives nothing away."""
        return f"job{self.path.suffix}"

    @property
    def job_text(self) -> str:
        """The program without its answers, with every line in its place."""
        return MARK.sub("", HEADER_LINE.sub("", self.text))


def read_cases(corpus: Path = CORPUS) -> list[Case]:
    cases = [
        Case(group, path, path.read_text(encoding="utf-8"))
        for group in GROUPS
        for path in sorted((corpus / group).rglob("*"))
        if path.suffix in (".py", *COMPILERS)
    ]
    seen = set()
    for case in cases:
        if not case.words("expect"):
            raise ValueError(f"{case.path} has no `expect:` line")
        if (case.group, case.name) in seen:
            raise ValueError(f"{case.path} has the name of another program")
        seen.add((case.group, case.name))
    return cases


def select(cases: list[Case], wanted: list[str], with_long: bool) -> list[Case]:
    """Chooses by name, group or path. A long program that is asked for in one of these ways needs no `with_long`."""

    def matches(case: Case, word: str) -> bool:
        return word in (case.name, case.group) or Path(word).resolve() in (case.path, *case.path.parents)

    for word in wanted:
        if word not in GROUPS and not any(matches(case, word) for case in cases):
            raise ValueError(f"no program or folder of the corpus is called {word}")
    if wanted:
        return [case for case in cases if any(matches(case, word) for word in wanted)]
    return [case for case in cases if with_long or case.group != "long"]
