"""--on-stall and --kill-on-stall."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import PROGRAMS, gpuwhy
from recorded import Recorded
from watching import Watched, wait_until

HANGS, HOLDUPS = PROGRAMS / "stalls" / "hangs.py", PROGRAMS / "stalls" / "holdups.py"
TWICE = """import os
for name in "$(touch injected)", "`touch injected`; '":
    os.mkfifo(name)
    open(name)
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_the_command_runs_once_for_each_stall_and_gets_the_finding(tmp_path):
    told = tmp_path / "told"
    told.touch()
    flags = ["--on-stall", 'cat >> told; echo "$@" >> told; echo from-the-command']
    with Watched(tmp_path, [sys.executable, "-c", TWICE], flags=flags) as job:
        for stalls, name in enumerate(["$(touch injected)", "`touch injected`; '"], 1):
            wait_until(lambda: told.read_text().count("\n") >= stalls, job.err.read_text)  # noqa: B023
            time.sleep(1.2 if stalls == 1 else 0)
            (tmp_path / name).write_text("")
        done = job.finish()
    first, second = map(json.loads, told.read_text().splitlines())
    assert (first["id"], first["cause"], first["evidence"]["detail"]) == ("stalled", "file", "$(touch injected)")
    assert second["evidence"]["detail"].startswith("`touch")
    assert (done.status, done.stdout) == (0, "")
    assert "from-the-command" in done.stderr
    assert not (tmp_path / "injected").exists()


def test_only_the_job_is_ended(tmp_path):
    """The job ticks on meanwhile, and has a process in another session."""
    job = f"setsid sleep 600 & echo $! > daemon; exec {sys.executable} {HOLDUPS} dead_thread"
    flags = ["--kill-on-stall", 1, "--on-stall", "sleep 600 >/dev/null 2>&1 & echo $! > command"]
    with subprocess.Popen(["sleep", "600"]) as stranger:
        try:
            with Watched(tmp_path, ["sh", "-c", job], flags=flags) as watched:
                done = watched.finish()
            command, daemon = (int((tmp_path / name).read_text()) for name in ("command", "daemon"))
            alive = [pid for pid in (stranger.pid, command, daemon) if is_alive(pid)]
            for pid in alive:
                os.kill(pid, signal.SIGKILL)
        finally:
            stranger.kill()
    assert (done.status, alive) == (124, [stranger.pid, command])
    assert command not in [row["pid"] for row in Recorded(done.recording).rows("SELECT pid FROM process")]
    assert "error[stalled]" in done.stderr
    assert done.only_alarm("stalled/lock")["evidence"]["seconds"] >= 2


def test_a_job_that_ignores_the_request_is_killed(tmp_path):
    job = "import signal, time; signal.signal(15, lambda *_: print('asked', flush=True)); input()"
    with Watched(tmp_path, [sys.executable, "-c", job], flags=["--kill-on-stall", 0]) as watched:
        done = watched.finish()
    assert (done.status, done.stdout) == (124, "asked\n")
    assert Recorded(done.recording).rows("SELECT signal FROM process WHERE id = 1")[0][0] == signal.SIGKILL
    assert done.only_alarm("stalled/stdin")["severity"] == "error"


@pytest.mark.parametrize(("how", "flags"), [("counted_tries", []), ("marker", ["--suppress", "stalled"])])
def test_a_note_triggers_nothing(tmp_path, how, flags):
    flags = ["--kill-on-stall", 0, "--on-stall", "touch told", *flags]
    with Watched(tmp_path, [sys.executable, HANGS, how], flags=flags) as job:
        wait_until(lambda: "note[stalled]" in gpuwhy("report", job.recording).stdout, job.err.read_text)
        time.sleep(1.5)
        (tmp_path / "done").touch()
        assert job.finish().status == 0
    assert not (tmp_path / "told").exists()


@pytest.mark.parametrize("seconds", ["-1", "soon", "nan"])
def test_a_bad_limit_is_refused(run, seconds):
    done = run("echo", "ran", flags=["--kill-on-stall", seconds])
    assert (done.status, done.stdout) == (125, "")
