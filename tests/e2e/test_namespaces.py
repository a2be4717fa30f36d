"""A job that enters namespaces of its own, as a rootless container does."""

import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import marked_lines

LEAK = """
import os, time
if os.fork():
    os.wait()
else:
    kept = []
    for _ in range(500):
        kept.append(b"x" * 1_000_000)  # CAUSE
        time.sleep(0.01)
"""


@pytest.mark.parametrize("more", [["--net"], ["--pid", "--fork", "--mount-proc"]], ids=["network", "pid"])
def test_a_leak_inside_is_named(run, tmp_path, more):
    unshare = ["unshare", "--map-root-user", *more]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no user namespaces")
    source = tmp_path / "leak.py"
    source.write_text(LEAK)
    job = run(*unshare, sys.executable, source)
    where = job.only_alarm("host-leak/python-objects")["where"]
    assert (job.status, Path(where["file"]).name, [where["line"]]) == (0, source.name, marked_lines(source))
    query = "SELECT hooked FROM process WHERE name != 'unshare'"
    assert sqlite3.connect(job.recording).execute(query).fetchall() == [(1,), (1,)]
