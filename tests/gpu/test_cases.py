"""Programs whose fault is known, on a real GPU.

A case's header says what is expected of it: `expect:` (id/cause, or healthy), `also:` (ids that may stand beside it),
`build:` (compiler flags) and `env:`. One marked `alone` needs the GPU to itself, and one with `stop-after:` is stopped
once its stall is announced. The line to blame ends in CAUSE, and a line of output such as `truth bytes_per_second=1000`
must match the evidence within 15%. The expectations are model-labelled.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import marked_lines
from watching import Watched

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")


def header_of(source):
    return {key: shlex.split(text) for key, text in re.findall(r"^(?:#|//) ([a-z-]+): (.*)", source.read_text(), re.M)}


def case(source):
    alone = re.search(r"^(#|//) alone$", source.read_text(), re.M)
    return pytest.param(source, id=source.stem, marks=[pytest.mark.alone] if alone else [])


@pytest.mark.parametrize("source", [case(source) for source in sorted((Path(__file__).parent / "cases").glob("*.*"))])
def test_verdict(run, tmp_path, source):
    header = header_of(source)
    command = [sys.executable, source]
    if source.suffix != ".py":
        command = [tmp_path / "job"]
        compiler = "nvcc" if source.suffix == ".cu" else "cc"
        subprocess.run([compiler, "-g", "-O1", "-w", source, "-o", *command, *header.get("build", [])], check=True)
    env = dict(word.split("=", 1) for word in header.get("env", []))
    if "stop-after" in header:
        with Watched(tmp_path, command, stall_after=4, env=env) as hung:
            hung.wait_for("warning[stalled]")
            job = hung.stop()
    else:
        job = run(*command, flags=["--stall-after", 4], env=env)
    alarms = [alarm for alarm in job.alarms if alarm["id"] not in header.get("also", [])]
    if header["expect"] == ["healthy"]:
        assert (job.status, alarms) == (0, []), job.stderr
        return
    assert len(alarms) == 1, job.stderr
    assert f"{alarms[0]['id']}/{alarms[0]['cause']}" in header["expect"], job.stderr
    if marked_lines(source):
        assert Path(alarms[0]["where"]["file"]).name == source.name, job.stderr
        assert alarms[0]["where"]["line"] in marked_lines(source), job.stderr
    for key, truth in re.findall(r"^truth (\w+)=(\S+)$", job.stdout, re.M):
        assert alarms[0]["evidence"][key] == pytest.approx(float(truth), rel=0.15)
