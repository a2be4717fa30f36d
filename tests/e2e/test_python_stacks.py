"""Python stacks, from inside the job and from outside, against what each interpreter says itself."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from conftest import PROGRAMS, ROOT, VERSIONS, marked_lines, needed_python
from watching import Watched

pytest_plugins = ["fake.fixtures"]

FOLDER = PROGRAMS / "stalls"
STACKS = FOLDER / "stäcks_𝄞.py"


def python_stacks(recording, table, condition):
    frames = """SELECT file, line, function FROM stack JOIN frame ON frame.id = stack.frame
                WHERE stack.id = ? AND is_python ORDER BY depth"""
    with closing(sqlite3.connect(recording)) as database:
        ids = database.execute(f"SELECT DISTINCT stack FROM {table} WHERE {condition}").fetchall()
        return [list(map(list, database.execute(frames, row))) for row in ids]


def check_both_sides(folder, command, env=None):
    with Watched(folder, [*command, STACKS], env={"PYTHONUTF8": "1"} | (env or {})) as job:
        job.wait_for("warning[stalled]")
        done = job.stop()
    told = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(told) == 4
    inside = python_stacks(done.recording, "site", "kind = 'allocation'")
    for stack in told[:2]:
        assert any(found[-len(stack) :] == stack for found in inside), (stack, inside)
    outside = python_stacks(done.recording, "activity", "object = 'lock'")
    for stack in told[2:]:
        assert stack in outside


@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_equal_the_interpreters_own(tmp_path, gpu, version):
    check_both_sides(tmp_path, [needed_python(version)])


def test_a_libpython_that_is_loaded_late(tmp_path, gpu, compile_c):
    prefix = Path(needed_python("3.12")).resolve().parent.parent
    command = [compile_c("stalls/embeds_python.c", "-ldl"), prefix / "lib" / "libpython3.12.so.1.0"]
    check_both_sides(tmp_path, command, {"PYTHONHOME": str(prefix)})


@pytest.mark.parametrize("version", VERSIONS)
def test_offsets_agree_with_the_headers(compile_c, version):
    python = needed_python(version)
    headers = Path(python).parent.parent / "include" / f"python{version}"
    flags = ["-shared", "-fPIC", "-O0", f"-I{headers}", f"-I{ROOT / 'src'}", ROOT / "src" / "python" / "layout.c"]
    checker = compile_c("stalls/python_offsets.c", *flags)
    env = os.environ | {"LD_PRELOAD": str(checker)}
    assert subprocess.check_output([python, "-S", "-c", ""], env=env, text=True) == version.rstrip("t") + "\n"


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14", "3.15"])
def test_daemon_threads_may_allocate_while_python_ends(run, version):
    loop = f"for i in 1 2 3 4 5 6; do {needed_python(version)} -S {FOLDER / 'ends_under_daemons.py'} || exit; done"
    assert run("sh", "-c", loop).status == 0


def test_an_unknown_version_gives_native_frames(tmp_path, compile_c):
    source = FOLDER / "future_python.c"
    with Watched(tmp_path, [compile_c(source, "-rdynamic")]) as job:
        job.wait_for("warning[stalled]")
        done = job.stop()
    assert [done.only_alarm("stalled/stdin")["where"]["line"]] == marked_lines(source)
    assert "Python lines" in [entry["what"] for entry in done.report["not_checked"]]
