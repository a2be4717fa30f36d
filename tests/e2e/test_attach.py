"""`gpuwhy attach`, on jobs that are already running."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import GPUWHY, PROGRAMS, Run, gpuwhy, marked_lines, needed_python
from recorded import Recorded
from watching import display, wait_until

HANGS, HANGS_C, WELL = (PROGRAMS / "stalls" / name for name in ("hangs.py", "hangs.c", "quiet_but_well.py"))
SERVER = "import http.server as h; h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler).serve_forever()"


def has_settled(pid):
    def cpu_ticks():
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:13]

    before = cpu_ticks()
    time.sleep(0.3)
    return before[0] == "S" and cpu_ticks() == before


@contextlib.contextmanager
def running(folder, *command, env=None, settled=True):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=os.environ | (env or {}), **pipes) as job:
        try:
            wait_until(lambda: not settled or has_settled(job.pid))
            yield job
        finally:
            job.kill()


def attach(folder, job, *flags, env=None):
    recording = folder / "attached.gpuwhy"
    done = gpuwhy("attach", job.pid, "-o", recording, *flags, env=os.environ | (env or {}))
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return Run(done.returncode, done.stdout, done.stderr, recording)


@pytest.fixture
def allowed():
    """Skips where the kernel lets only ancestors, or nobody, read a process."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() and scope.exists() and scope.read_text().strip() != "0":
        pytest.skip("Yama refuses to let one process read its sibling")


@pytest.fixture
def yama(compile_c):
    return {"LD_PRELOAD": str(compile_c("stalls/like_yama.c", "-shared", "-fPIC", "-ldl"))}


def test_a_stalled_job_gets_its_line_and_goes_on(tmp_path, allowed):
    with running(tmp_path, sys.executable, HANGS, "prompt") as job:
        done = attach(tmp_path, job, "--duration", 2)
        job.communicate(b"yes\n")
        assert job.returncode == 0
    assert [done.only_alarm("stalled/stdin")["where"]["line"]] == marked_lines(HANGS, "# prompt")
    assert "error[stalled]" in done.stderr


def test_a_native_job_is_left_untraced(tmp_path, compile_c, allowed):
    with running(tmp_path, compile_c(HANGS_C, "-O0"), "deadlock") as job:
        finding = attach(tmp_path, job, "--duration", 2).only_alarm("stalled/lock")
        for status in Path(f"/proc/{job.pid}/task").glob("*/status"):
            assert "TracerPid:\t0\n" in status.read_text()
            assert "State:\tS" in status.read_text()
    assert [finding["where"]["line"]] == marked_lines(HANGS_C, "// deadlock")


@pytest.mark.skipif(not Path("/proc/self/sched").exists(), reason="this kernel does not say when a thread last ran")
def test_the_time_asleep_before_attaching_counts(tmp_path, allowed):
    with running(tmp_path, sys.executable, HANGS, "prompt") as job:
        time.sleep(1.5)
        finding = attach(tmp_path, job, "--duration", 2, "--stall-after", 3).only_alarm("stalled/stdin")
    assert finding["evidence"]["asleep_seconds"] >= 1.5


def test_ctrl_c_ends_it_with_a_verdict(tmp_path):
    with running(tmp_path, sys.executable, "-c", SERVER) as job:
        command = [GPUWHY, "attach", str(job.pid), "--stall-after", "0.5"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as watcher:
            assert "Ctrl-C" in watcher.stderr.readline()
            time.sleep(1.5)
            watcher.send_signal(signal.SIGINT)
            printed = watcher.stderr.read()
        assert (watcher.returncode, job.poll()) == (0, None)
    assert "no problems found" in printed
    assert "idle, not stalled" in printed


def test_it_ends_with_the_job(tmp_path):
    with running(tmp_path, sys.executable, WELL, "logs_steps", settled=False) as job:
        assert not attach(tmp_path, job).alarms
        assert job.wait() == 0


def test_refused_stacks_leave_what_proc_shows(tmp_path, yama):
    with display() as screen, running(tmp_path, needed_python("full"), HANGS, "window", env=screen) as job:
        done = attach(tmp_path, job, "--duration", 2, env=yama)
    finding = done.only_alarm("stalled/window")
    assert finding["evidence"]["toolkit"] == "Tk"
    assert f"sudo gpuwhy attach {job.pid}" in finding["fix"]
    assert any("ptrace" in entry["why"] for entry in done.report["not_checked"])


def test_refused_stacks_do_not_make_a_server_stalled(tmp_path, yama):
    with running(tmp_path, sys.executable, "-c", SERVER) as job:
        assert not attach(tmp_path, job, "--duration", 2, env=yama).alarms


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "one process id"),
        (["1", "2"], "one process id"),
        (["train.py"], "PID"),
        (["0"], "PID"),
        (["2147483647"], "no process 2147483647"),
        (["1", "--duration", "0"], "--duration"),
        (["1", "--stall-after", "soon"], "--stall-after"),
        (["1", "--colour"], "--colour"),
    ],
)
def test_a_bad_call_gets_one_line(tmp_path, arguments, said):
    done = gpuwhy("attach", *arguments, cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert said in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes as two users")
def test_someone_elses_process_gets_one_line(tmp_path):
    # Through a descriptor, as that user may have no way to the build folder.
    with running(tmp_path, "sleep", "60") as job, open(GPUWHY, "rb") as program:
        command = [f"/proc/self/fd/{program.fileno()}", "attach", str(job.pid)]
        done = subprocess.run(command, user=65534, pass_fds=[program.fileno()], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "belongs to root" in done.stderr


def test_forked_workers_that_grow_are_found_and_their_shared_pages_count_once(tmp_path):
    with running(tmp_path, sys.executable, PROGRAMS / "host" / "forked_workers.py", settled=False) as job:
        assert job.stdout.readline() == b"ready\n"
        done = attach(tmp_path, job, "--duration", 16)
    evidence = done.only_alarm("host-leak/unknown")["evidence"]
    assert evidence["bytes_per_second"] == pytest.approx(2 * 3.2 * 2**20, rel=0.3)
    (peak,) = Recorded(done.recording).rows(
        "SELECT max(high) FROM sample JOIN series ON series = id WHERE metric = 'host.job'"
    )
    assert 350 * 2**20 < peak[0] < 500 * 2**20
