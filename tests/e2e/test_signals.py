"""Signals reach the job once each, from other processes and from a real terminal with a real shell."""

import contextlib
import fcntl
import os
import shlex
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from conftest import GPUWHY, PROGRAMS, alarms_of, report_of
from watched import Output, parent_of, session_of, state_of, wait_until, watched

JOB = [sys.executable, str(PROGRAMS / "hazards/signal_log.py")]


def signals_in(text):
    return [line.split()[-1] for line in text.splitlines() if "got SIG" in line]


def to_every_process(leader, number):
    """As a scheduler does."""
    for pid in session_of(leader):
        os.kill(pid, number)


@pytest.mark.parametrize("send", [os.kill, os.killpg, to_every_process], ids=["to-gpuwhy", "to-the-group", "to-all"])
def test_each_signal_arrives_once(tmp_path, send):
    names = ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGQUIT"]
    with watched(tmp_path / "run.gpuwhy", *JOB) as gpuwhy:
        gpuwhy.out.expect("ready")
        for name in names:
            send(gpuwhy.pid, getattr(signal, name))
            gpuwhy.out.expect(name)
        os.kill(gpuwhy.pid, signal.SIGWINCH)  # the highest number, so any copy of the others comes before it
        gpuwhy.out.expect("SIGWINCH")
        gpuwhy.stdin.close()
        assert signals_in(gpuwhy.out.rest()) == [*names, "SIGWINCH"]
        assert gpuwhy.wait() == 9


@pytest.mark.parametrize("leads", [True, False])
def test_the_job_leads_a_group_where_it_would_have(tmp_path, prefix, leads):
    command = [*prefix, sys.executable, "-c", "import os; print(os.getpid() == os.getpgrp())"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, start_new_session=leads)
    assert done.stdout == f"{leads}\n"


def test_a_signal_to_a_group_that_gpuwhy_does_not_lead_arrives_once(tmp_path):
    script = f"trap : USR1; {shlex.join([GPUWHY, 'run', '-q', '--', *JOB])}; true"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, start_new_session=True, **pipes) as shell:
        out = Output(shell.stdout.fileno())
        job = int(out.expect("ready "))
        os.killpg(shell.pid, signal.SIGUSR1)
        out.expect("SIGUSR1")
        os.kill(parent_of(job), signal.SIGWINCH)
        out.expect("SIGWINCH")
        shell.stdin.close()
        assert signals_in(out.rest()) == ["SIGUSR1", "SIGWINCH"]


def test_a_script_can_signal_its_own_group(tmp_path, prefix):
    command = [*prefix, "sh", "-c", "trap 'echo caught' TERM; sleep 50 & sleep 0.2; kill -TERM -$$; wait; sleep 0.2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, start_new_session=True, timeout=40)
    assert (done.returncode, done.stdout) == (0, "caught\n")


def test_stopping_and_killing_the_group_reach_the_jobs_children(tmp_path):
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", "sleep 100 & sleep 0.2; echo ready $!; wait") as gpuwhy:
        child = int(gpuwhy.out.expect("ready "))
        for number, state in (signal.SIGSTOP, "T"), (signal.SIGCONT, "S"), (signal.SIGKILL, "Z"):
            os.killpg(gpuwhy.pid, number)
            wait_until(lambda state=state: (state_of(child) or "Z") == state)


def test_continuing_the_group_does_not_wait_for_the_stopped_witness(tmp_path):
    def runs_before_the_wait_would_end(attempt):
        with watched(tmp_path / f"{attempt}.gpuwhy", "sh", "-c", "sleep 0.2; echo ready $$; exec sleep 100") as gpuwhy:
            job = int(gpuwhy.out.expect("ready "))
            os.killpg(gpuwhy.pid, signal.SIGSTOP)
            wait_until(lambda: state_of(job) == "T")
            os.killpg(gpuwhy.pid, signal.SIGCONT)
            time.sleep(0.7)
            return state_of(job) != "T"

    # A busy machine may spoil an attempt.
    assert any(map(runs_before_the_wait_would_end, range(4)))


def test_no_process_but_the_job_has_its_command_line(tmp_path):
    with watched(tmp_path / "run.gpuwhy", *JOB) as gpuwhy:
        job = int(gpuwhy.out.expect("ready "))
        lines = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in session_of(gpuwhy.pid)}
        assert [pid for pid, line in lines.items() if b"signal_log" in line] == [job]
        assert [pid for pid, line in lines.items() if b"gpuwhy\0run" in line] == [gpuwhy.pid]


def test_a_forwarded_sigterm_ends_both_and_is_no_crash(tmp_path):
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", "echo ready; exec sleep 100") as gpuwhy:
        gpuwhy.out.expect("ready")
        gpuwhy.terminate()
        assert gpuwhy.wait() == -signal.SIGTERM
    assert alarms_of(report_of(tmp_path / "run.gpuwhy")) == []


def test_a_pipe_closes_when_the_job_closes_it(tmp_path):
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", "echo last; exec >&-; read line") as gpuwhy:
        assert gpuwhy.out.rest() == "last\n"
        assert gpuwhy.poll() is None


def test_a_writer_learns_that_the_job_has_closed_its_input(tmp_path):
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", "exec <&-; echo closed; exec sleep 100") as gpuwhy:
        gpuwhy.out.expect("closed")
        with pytest.raises(BrokenPipeError):
            gpuwhy.stdin.write(b"x" * 2**20)
            gpuwhy.stdin.write(b"x")


def test_a_closed_standard_error_does_not_cost_the_status(tmp_path):
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", "read line; exit 7") as gpuwhy:
        gpuwhy.stderr.close()
        gpuwhy.stdin.close()
        assert gpuwhy.wait() == 7


class Terminal(Output):
    def type(self, text):
        os.write(self.descriptor, text.encode())

    def start_job(self, prefix):
        self.type(f"{shlex.join(prefix + JOB)}\n")
        return int(self.expect("ready "))

    def wait_for_shell(self):
        wait_until(lambda: os.tcgetpgrp(self.descriptor) == self.shell.pid)

    def last_status(self):
        self.wait_for_shell()
        self.type("echo la''st= $?\n")
        return int(self.expect("last= "))

    def bring_back(self, pid):
        self.type("fg\n")
        wait_until(lambda: state_of(pid) != "T" and os.tcgetpgrp(self.descriptor) != self.shell.pid)


def log_in():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Under nohup, or in a script's background, the tests inherit these as ignored.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def terminal(tmp_path):
    ours, theirs = os.openpty()
    terminal = Terminal(ours)
    terminal.shell = subprocess.Popen(
        ["bash", "--norc", "--noediting", "-i"],
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        cwd=tmp_path,
        env=os.environ | {"HISTFILE": "", "NO_COLOR": "1"},
        start_new_session=True,
        preexec_fn=log_in,
    )
    os.close(theirs)
    yield terminal
    with contextlib.suppress(OSError):
        os.close(ours)
    terminal.shell.wait(60)


@pytest.fixture(params=["bare", "watched"])
def prefix(request):
    """Every test of the terminal holds for the bare job too."""
    return [GPUWHY, "run", "--"] if request.param == "watched" else []


def test_keys_and_resizing_reach_the_job_once(terminal, prefix):
    terminal.start_job(prefix)
    for key, name in ("\x03", "SIGINT"), ("\x1c", "SIGQUIT"):
        terminal.type(key)
        terminal.expect(name)
    fcntl.ioctl(terminal.descriptor, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
    terminal.expect("SIGWINCH")
    os.kill(os.tcgetpgrp(terminal.descriptor), signal.SIGUSR1)  # passed on after any copy of the others
    terminal.expect("SIGUSR1")
    terminal.type("quit\n")
    assert terminal.last_status() == 9
    assert signals_in(terminal.text) == ["SIGINT", "SIGQUIT", "SIGWINCH", "SIGUSR1"]


def test_ctrl_c_ends_a_loop_of_the_shells(terminal, prefix):
    terminal.type(f"for i in 1 2; do {shlex.join(prefix + JOB)}; done\n")
    terminal.expect("ready ")
    terminal.type("default\n")
    terminal.expect("did default")
    terminal.type("\x03")
    assert terminal.last_status() == 128 + signal.SIGINT
    assert terminal.text.count("ready ") == 1 and "error[" not in terminal.text


@pytest.mark.parametrize("keys", ["\x1a", "stop\n"], ids=["ctrl-z", "the-job-stops-itself"])
def test_stopping_and_fg(terminal, prefix, keys):
    pid = terminal.start_job(prefix)
    for _ in range(2):
        terminal.type(keys)
        terminal.expect("Stopped")
        assert state_of(pid) == "T"
        terminal.bring_back(pid)
        terminal.type("ping\n")
        terminal.expect("did ping")
    terminal.type("quit\n")
    assert terminal.last_status() == 9


def test_a_background_job_stops_when_it_reads_the_terminal(terminal, prefix):
    terminal.type(f"set -b; {shlex.join([*prefix, 'sh', '-c', 'read line; echo heard $line'])} &\n")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    wait_until(lambda: os.tcgetpgrp(terminal.descriptor) != terminal.shell.pid)
    terminal.type("this\n")
    terminal.expect("heard this")
    assert terminal.last_status() == 0


def test_closing_the_terminal_ends_the_job(terminal, prefix):
    terminal.type(f"{shlex.join([*prefix, 'sh', '-c', 'echo rea$1 $$; exec sleep 100', 'sh', 'dy'])}\n")
    pid, leader = int(terminal.expect("ready ")), os.tcgetpgrp(terminal.descriptor)
    os.close(terminal.descriptor)
    wait_until(lambda: {state_of(pid), state_of(leader)} <= {None, "Z"})


def test_a_job_that_makes_itself_a_group_keeps_the_terminal(terminal, prefix):
    leads = "import os, sys; os.setpgrp(); os.execv(sys.argv[1], sys.argv[1:])"  # as `timeout` does
    terminal.start_job([*prefix, sys.executable, "-c", leads])
    terminal.type("ping\n")
    terminal.expect("did ping")
    terminal.type("\x03")
    terminal.expect("SIGINT")
    terminal.type("quit\n")
    assert terminal.last_status() == 9


def test_a_pager_can_read_the_terminal_and_ctrl_c_still_reaches_the_job(terminal, prefix):
    job = shlex.join([*prefix, "sh", "-c", "echo up; exec sleep 100"])
    terminal.type(f"{job} | sh -c 'read up; echo pa$0; read key </dev/tty; echo key is $key; cat' ging\n")
    terminal.expect("paging")
    terminal.type("q\n")
    terminal.expect("key is q")
    terminal.type("\x03")
    assert terminal.last_status() == 128 + signal.SIGINT


def test_ctrl_z_and_ctrl_c_reach_the_rest_of_a_pipeline(terminal, prefix):
    terminal.type(f"{shlex.join([*prefix, 'sh', '-c', 'echo rea$0 $$ >&2; exec sleep 100', 'dy'])} | sleep 100\n")
    job = int(terminal.expect("ready "))
    time.sleep(0.5)  # the shell may still be starting the rest of the pipeline
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.bring_back(job)
    terminal.type("\x03")
    assert terminal.last_status() == 128 + signal.SIGINT


def test_an_alert_waits_while_a_program_has_the_screen(terminal):
    script = "import curses; curses.wrapper(lambda screen: (screen.addstr('U' + 'P'), screen.getch()))"
    command = [GPUWHY, "run", "--stall-after", "1", "--", sys.executable, "-c", script]
    terminal.type(f"TERM=xterm {shlex.join(command)}\n")
    wait_until(lambda: terminal.read_more() and "UP" in terminal.text)
    time.sleep(4)
    terminal.type("q")
    terminal.expect("announced")
    leaves_the_screen = "\x1b[?1049l"
    assert "gpuwhy" not in terminal.text.partition("UP")[2].partition(leaves_the_screen)[0]


def test_a_job_that_stops_itself_gives_the_shell_back_and_can_be_continued_by_pid(terminal, prefix):
    terminal.type(f"set -b; {shlex.join([*prefix, 'sh', '-c', 'echo rea$0 $$; kill -STOP $$; exit 4', 'dy'])}\n")
    job = int(terminal.expect("ready "))
    terminal.expect("Stopped")
    os.kill(job, signal.SIGCONT)
    terminal.expect("Exit 4")


def test_a_job_in_a_pipeline_can_read_the_terminal(terminal, prefix):
    terminal.type(f"{shlex.join([*prefix, 'sh', '-c', 'echo rea$0; read line; echo heard $line', 'dy'])} | cat\n")
    terminal.expect("ready")
    terminal.type("this\n")
    terminal.expect("heard this")


def test_ctrl_z_stops_nothing_where_no_shell_could_continue_it(terminal, prefix):
    script = "trap : TSTP; echo rea$0; sleep 2; echo do$1"
    terminal.type(f"exec {shlex.join([*prefix, 'sh', '-c', script, 'dy', 'ne'])}\n")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("done")


def test_a_timeout_reaches_a_job_that_has_left_the_group(tmp_path, prefix):
    command = ["timeout", "1", *prefix, "setsid", "sleep", "100"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=40).returncode == 124


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_that_the_job_leaves_can_be_ended_through_its_group(tmp_path, prefix, number):
    command = [*prefix, "sh", "-c", "sleep 100 >&- 2>&- & echo $!; exit 1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True) as launched:
        worker = int(launched.stdout.read())
    os.killpg(launched.pid, number)
    wait_until(lambda: state_of(worker) in (None, "Z"))
