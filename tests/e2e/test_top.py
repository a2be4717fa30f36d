"""`gpuwhy top`: snapshots of recordings and of jobs on the fake GPU, and the live view in a real terminal."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time

import altered
import made_up
import pytest
from conftest import GPUWHY, gpuwhy, marked_lines, unpacked
from watched import state_of, watched
from watching import wait_until

pytest_plugins = ["fake.fixtures"]

# It takes 200 steps, and then one for each line that it is sent.
JOB = """
import os, sys
import fake_cuda, fake_torch
fake_cuda.start()
weights = fake_torch.Tensor(512 << 20)
print("pid", os.getpid(), flush=True)
for step in range(10**6):
    batch = fake_torch.Tensor(2 << 20)
    fake_cuda.launch(0.005)
    fake_cuda.synchronize()
    if step >= 199:
        print("step", step + 1, flush=True)
        if not sys.stdin.readline():  # WAITS
            break
"""


def snapshot(*recordings, columns=80):
    done = gpuwhy("top", *recordings, env=os.environ | {"COLUMNS": str(columns), "LC_ALL": "C"})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def has_line(text, pattern):
    return re.search(f"^ *{pattern}$", text, re.MULTILINE)


class Terminal:
    """A tmux of its own, whose shell runs top and then says whether the terminal's modes are as they were."""

    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", "tmux.socket", *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.folder, encoding="utf-8")

    def start(self, *arguments, columns=80, rows=24, **variables):
        settings = [f"{name}={value}" for name, value in ({"LC_ALL": "C.UTF-8", "NO_COLOR": ""} | variables).items()]
        top = shlex.join(["sh", "-c", 'echo $$ >top.pid; exec "$@"', "-", "env", *settings, GPUWHY, "top"])
        script = f"""trap : INT QUIT; modes=$(stty -g); {top} {shlex.join(map(str, arguments))}; status=$?
                     [ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; read -r _"""
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", script)
        self.expect("q quit.*")
        self.pid = int((self.folder / "top.pid").read_text())

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, pattern):
        wait_until(lambda: has_line(self.screen(), pattern), self.screen)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def chosen(self):
        lines = [line for line in self.screen("-e").splitlines() if re.search(r"\x1b\[(\d+;)*7m", line)]
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(lines))

    def choose(self, pattern):
        """Goes down to that line. Other jobs' lines come and go, so it may take another round."""

        def is_there():
            before = self.chosen()
            if re.search(pattern, before):
                return True
            self.press("Home" if "neighbour" in before else "Down")
            give_up = time.monotonic() + 1
            while self.chosen() == before and time.monotonic() < give_up:
                time.sleep(0.01)
            return False

        wait_until(is_there, self.screen)


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def neighbours(gpu):
    return gpu.neighbour(3072), gpu.neighbour(1024, busy=True)


@pytest.fixture
def job(gpu, tmp_path):
    """Its gpuwhy, once it waits after 200 steps."""
    script = tmp_path / "job.py"
    script.write_text(JOB)
    recording = tmp_path / "job.gpuwhy"
    with watched(recording, sys.executable, script, flags=["--label", f"top {os.getpid()}"]) as process:
        process.job_pid, process.recording, process.script = int(process.out.expect("pid")), recording, script
        process.out.expect("step 200")
        yield process


def test_snapshot_of_a_leak_names_its_holder_and_fits(tmp_path):
    text = snapshot(unpacked("holders/lightning_metric_never_reset", tmp_path))
    assert has_line(text, r"warning\[gpu-leak\] job175.py:39: `model.train_precision.target` keeps .*")
    assert has_line(text, r"steps +10.1/s .* 78 in all, at job175.py:57")
    assert has_line(text, r"time +GPU busy 65%; waiting for the GPU 66% .*")
    assert has_line(text, r"399 MiB .* `model.train_precision.target`")
    assert max(map(len, text.splitlines())) <= 80
    assert text.isascii() and "\x1b" not in text


def test_snapshot_sets_ranks_side_by_side(tmp_path):
    text = snapshot(unpacked("time/gloo_straggler", tmp_path))
    assert has_line(text, r"forked worker 0 +3961 +9.06 +163 MiB +14% 92% ranks.py:21")
    assert has_line(text, r"forked worker 1 +3963 +9.06 +165 MiB +14% 71% ranks.py:31")


def test_a_rank_that_has_died_shows_no_figures(tmp_path):
    recording = unpacked("time/gloo_straggler", tmp_path)
    altered.cut(recording, 24)
    with altered.opened(recording) as database:
        database.execute("UPDATE process SET ended = 23.9, exit_code = 137, signal = 9 WHERE pid = 3961")
    assert has_line(snapshot(recording), "forked worker 0 +3961 was ended by SIGKILL")


def test_eight_ranks_on_eight_gpus_fit_a_small_terminal(gpu, terminal, tmp_path):
    gpu.set(FAKE_GPU_COUNT=8)
    (tmp_path / "job.py").write_text(JOB.replace("start()", "start(int(os.environ['RANK']))"))
    launch = f"for rank in $(seq 0 7); do RANK=$rank WORLD_SIZE=8 {sys.executable} job.py </dev/null & done; wait"
    assert gpuwhy("run", "-o", "run.gpuwhy", "--", "sh", "-c", launch, cwd=tmp_path).returncode == 0
    terminal.start(tmp_path / "run.gpuwhy")
    for index in range(8):
        terminal.expect(rf".*GPU {index} .* 772 MiB.*")
        terminal.expect(rf"rank {index} +\d+ .* 772 MiB .*")


def test_figures_are_those_recorded(tmp_path):
    recording = made_up.training(tmp_path / "run.gpuwhy")
    text = snapshot(recording)
    assert has_line(text, r"1 warning; the job exited with status 0 after 30 s")
    assert has_line(text, r"work +100/s .* 2,991 launches")
    assert has_line(text, r"GPU +1011 MiB .* at its peak")
    assert has_line(text, r"train.py +4121 +1011 MiB +1 GiB +100%")

    altered.cut(recording, 20)
    text = snapshot(recording)
    assert has_line(text, r"not written for .*, after 20 s; until then: .*")
    assert has_line(text, r"GPU +932 MiB .* up 80 MiB in 10 s")


def test_a_job_that_hangs_shows_no_steps(tmp_path):
    recording = unpacked("time/healthy_busy", tmp_path)
    altered.rest(recording, 40)
    altered.cut(recording, altered.duration(recording) - 10)
    text = snapshot(recording)
    assert has_line(text, r"steps +0/s .* none for \d+ s; .*")
    assert has_line(text, r"time +before it stopped, .*")


def test_the_jobs_text_is_made_harmless(tmp_path):
    text = snapshot(made_up.hostile(tmp_path / "run.gpuwhy"), columns=120)
    assert "\\x1b[31m\\r\\n" in text
    assert not re.search("[\x1b\r\u202e\ufffd]|error\\[", text)


@pytest.mark.parametrize("content, complaint", [(b"", "is empty"), (b"notes", "is not a gpuwhy recording")])
def test_what_is_no_recording_is_refused(tmp_path, content, complaint):
    (tmp_path / "run.gpuwhy").write_bytes(content)
    done = gpuwhy("top", tmp_path / "run.gpuwhy")
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_keys_open_a_finding_and_the_view_follows_a_resize(terminal, tmp_path):
    terminal.start(made_up.training(tmp_path / "run.gpuwhy"), COLUMNS=80, LINES=24)
    assert re.search(r"\x1b\[3\dm", terminal.screen("-e"))
    assert "█" in terminal.screen()
    terminal.choose(r"warning\[gpu-leak\] train.py:41")
    terminal.press("Enter")
    terminal.expect(f".*{re.escape(made_up.LEAKING_LINE)}")
    for columns, rows in (20, 5), (200, 60):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        wait_until(lambda rows=rows: terminal.screen().splitlines()[rows - 1].startswith("q back"), terminal.screen)
    terminal.press("q")
    terminal.expect("q quit.*the evidence and the fix")
    terminal.press("q")
    terminal.expect("restored, status 0")


@pytest.mark.parametrize("key", ["C-c", "C-\\"])
def test_plain_terminal_is_restored_after_a_signal(terminal, tmp_path, key):
    terminal.start(made_up.hostile(tmp_path / "run.gpuwhy"), NO_COLOR=1, LC_ALL="C")
    assert not re.search(r"\x1b\[(\d+;)*3[0-7]m", terminal.screen("-e"))
    assert terminal.screen().isascii()
    terminal.press(key)
    terminal.expect(r".*restored, status [1-9]\d*")
    assert terminal.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


def test_a_terminal_that_the_machine_does_not_know_is_taken_for_xterm(terminal, tmp_path):
    terminal.start(unpacked("time/healthy_gloo_checkpoints", tmp_path), TERM="not-described")
    terminal.expect(r"process +pid steps/s .*")


def test_a_recording_that_is_replaced_is_read_again(terminal, tmp_path):
    terminal.start(made_up.training(tmp_path / "run.gpuwhy"))
    terminal.expect("1 warning; .*")
    made_up.training(tmp_path / "next.gpuwhy", leak=0, seconds=20).replace(tmp_path / "run.gpuwhy")
    terminal.expect("no problems found; the job exited with status 0 after 20 s")


def test_a_running_job_and_its_neighbours_are_found(neighbours, job, terminal):
    idler, worker = neighbours
    terminal.start(rows=400)
    terminal.expect(rf"job.py +{job.job_pid} +[\d.]+ +772 MiB .*")
    terminal.expect(rf"neighbour +{idler.pid} \S+ +0 +3 GiB  idle over [\d.]+ s")
    terminal.expect(rf"neighbour +{worker.pid} \S+ +0 +1 GiB  at work")
    (line,) = marked_lines(job.script, "WAITS")
    text = snapshot()
    assert len(re.findall(rf"job.py +{job.job_pid} ", text)) == 1
    own = text.split(f"top {os.getpid()}\n")[1].split("\n\n")[0]
    assert has_line(own, r"steps .* 200 in all, at job.py:7")
    assert has_line(own, r"512 MiB .*")

    terminal.choose(rf"job.py +{job.job_pid} ")
    terminal.press("Enter")
    terminal.expect(rf"job.py:{line}  job.py \(pid {job.job_pid}\), main thread: .*")
    terminal.press("q")
    job.kill()
    wait_until(lambda: f"top {os.getpid()}\n  gpuwhy was killed after" in terminal.screen(), terminal.screen)


def test_suspending_and_killing_it_leave_the_job_alone(job, terminal):
    terminal.start(job.recording)
    terminal.expect(r"steps .* 200 in all.*")
    job.stdin.write(b"\n" * 5)
    terminal.expect(r"steps .* 205 in all.*")
    os.kill(terminal.pid, signal.SIGSTOP)
    wait_until(lambda: state_of(terminal.pid) == "T")
    job.stdin.write(b"\n" * 5)
    job.stdin.close()
    assert job.wait(60) == 0
    os.kill(terminal.pid, signal.SIGKILL)
    assert has_line(snapshot(job.recording), r"steps .* 210 in all.*")
