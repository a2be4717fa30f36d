"""Runs the built gpuwhy on real programs."""

import json
import lzma
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
GPUWHY = os.environ.get("GPUWHY", str(ROOT / "build" / "gpuwhy"))
PROGRAMS = ROOT / "tests" / "programs"
FIXTURES = ROOT / "tests" / "fixtures"
VERSIONS = [f"3.{minor}" for minor in range(8, 16)] + ["3.14t"]


def gpuwhy(*arguments, **options):
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 120} | options
    return subprocess.run([GPUWHY, *map(str, arguments)], **options)


def report_of(*arguments):
    done = gpuwhy("report", "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def alarms_of(report):
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


def unpacked(name, folder):
    """A recording from tests/fixtures, by a name such as "gpu/fragmented"."""
    path = folder / f"{Path(name).name}.gpuwhy"
    path.write_bytes(lzma.decompress((FIXTURES / f"{name}.gpuwhy.xz").read_bytes()))
    return path


def recorded_alarms(name, folder, *options):
    return alarms_of(report_of(*options, unpacked(name, folder)))


def marked_lines(source, mark="CAUSE"):
    """The numbers of the lines that end in this mark, so that no test holds a line number."""
    return [n for n, line in enumerate(Path(source).read_text().splitlines(), 1) if line.rstrip().endswith(mark)]


def needed_python(name):
    """An interpreter that `make test` installs: "full" (PyTorch, Ray, matplotlib), or a version such as "3.8"."""
    path = Path(os.environ.get("GPUWHY_DEPS", ROOT / ".deps")) / f"python-{name}" / "bin" / "python"
    if not path.exists():
        pytest.skip(f"{path} is missing: run `make test`")
    return str(path)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    recording: Path

    @cached_property
    def report(self):
        return report_of(self.recording)

    @property
    def alarms(self):
        return alarms_of(self.report)

    def only_alarm(self, name):
        assert [f"{alarm['id']}/{alarm['cause']}" for alarm in self.alarms] == [name], self.stderr
        return self.alarms[0]


@pytest.fixture
def run(tmp_path):
    """run(command..., flags=[...], env={...}) records a job in the test's folder."""

    def record(*command, flags=(), env=None, **options):
        recording = tmp_path / f"run{len(list(tmp_path.glob('run*.gpuwhy')))}.gpuwhy"
        environment = os.environ | {key: str(value) for key, value in (env or {}).items()}
        done = gpuwhy("run", "-o", recording, *flags, "--", *command, env=environment, cwd=tmp_path, **options)
        return Run(done.returncode, done.stdout, done.stderr, recording)

    return record


@pytest.fixture
def compile_c(tmp_path):
    """compile_c(source under tests/programs, flags...) gives the program's path."""

    def build(source, *flags, output=None):
        source = PROGRAMS / source
        program = tmp_path / (output or source.stem)
        compiler = "c++" if source.suffix == ".cc" else "cc"
        subprocess.run([compiler, "-g", "-O1", "-pthread", source, "-o", program, *map(str, flags)], check=True)
        return program

    return build
