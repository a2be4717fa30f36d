"""`gpuwhy run`: its bad input, its options, live alerts, and one run inside another."""

import os
import sys

import pytest
from conftest import GPUWHY, PROGRAMS, alarms_of, gpuwhy, marked_lines, report_of
from recorded import Recorded
from watched import watched

pytest_plugins = ["fake.fixtures"]

SOURCE = PROGRAMS / "hazards/leaks_until_told.py"
LEAK = [sys.executable, SOURCE]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--", "no-such-command"], 127, "no-such-command: command not found"),
        (["--", "./no-such-file"], 127, "No such file"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--", "/"], 126, "Permission denied"),
        (["--", ""], 127, "not found"),
        ([], 125, "no command"),
        (["--nonsense", "--", "echo"], 125, "--nonsense"),
        (["-o"], 125, "-o"),
        (["-o", "no/folder/run.gpuwhy", "--", "echo"], 125, "No such file"),
        (["-o", ".", "--force", "--", "echo"], 125, "."),
        (["-o", "/dev/null", "--force", "--", "echo"], 125, "/dev/null"),
        (["--stall-after", "soon", "--", "echo"], 125, "--stall-after"),
        (["--stall-after", "0", "--", "echo"], 125, "--stall-after"),
        (["--stall-after", "nan", "--", "echo"], 125, "--stall-after"),
        (["--error-exitcode", "256", "--", "echo"], 125, "--error-exitcode"),
        (["--suppress", "gpu-lake", "--", "echo"], 125, "gpu-lake"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, arguments, status, message):
    done = gpuwhy("run", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (status, "", [])
    assert message in done.stderr and done.stderr.count("\n") == 1


def test_a_recording_is_replaced_only_by_force_and_only_by_a_job_that_starts(tmp_path):
    recording = tmp_path / "run.gpuwhy"
    recording.write_text("precious")
    refused = gpuwhy("run", "-o", recording, "--", "echo")
    assert (refused.returncode, refused.stdout) == (125, "") and "--force" in refused.stderr
    assert gpuwhy("run", "-o", recording, "--force", "--", "no-such-command").returncode == 127
    assert recording.read_text() == "precious"
    assert gpuwhy("run", "-o", recording, "--force", "--", "true").returncode == 0
    assert report_of(recording)["findings"] == []
    assert (recording.stat().st_mode & 0o777, os.listdir(tmp_path)) == (0o600, [recording.name])


def test_input_and_arguments_pass_untouched(run, tmp_path):
    script = tmp_path / "no-shebang"
    script.write_text('cat; printf "[%s]" "$@"')
    script.chmod(0o755)
    done = run(script, "", "a b", "--force", input="some\ninput\n")
    assert (done.status, done.stdout) == (0, "some\ninput\n[][a b][--force]")


def test_the_command_line_stays_text(run):
    done = run("true", "</script><script>alert(1)</script>", "\x1b[2J")
    assert "\x1b" not in done.stderr + gpuwhy("report", done.recording).stdout
    assert "<script>alert" not in gpuwhy("report", "--format", "html", done.recording).stdout


def test_error_exitcode_fails_only_a_job_that_succeeded_with_an_alarm(gpu, run):
    flags = ["--error-exitcode", 42]
    assert run("true", flags=flags).status == 0
    assert run(*LEAK, 300, flags=flags).status == 42
    assert run("sh", "-c", '"$@"; exit 3', "sh", *LEAK, 300, flags=flags).status == 3


@pytest.mark.parametrize(
    "rule, is_suppressed",
    [
        ("gpu-leak/allocation", True),
        (f"gpu-leak:{SOURCE.name}:{marked_lines(SOURCE)[0]}", True),
        ("gpu-leak:other.py", False),
    ],
)
def test_a_suppressed_finding_is_a_note_now_and_later(gpu, run, rule, is_suppressed):
    done = run(*LEAK, 300, flags=["--suppress", rule, "--error-exitcode", 42, "-q"])
    (leak,) = [finding for finding in done.report["findings"] if finding["id"] == "gpu-leak"]
    assert (leak["severity"], done.status) == (("note", 0) if is_suppressed else ("warning", 42))
    assert (done.stderr == "") == is_suppressed


def test_a_leak_that_will_soon_fill_the_gpu_is_announced_once_while_it_runs(gpu, tmp_path):
    gpu.set(FAKE_GPU_MIB=800)
    with watched(tmp_path / "run.gpuwhy", *LEAK) as process:
        process.err.expect("warning[gpu-leak]")
        process.err.expect(f"{SOURCE.name}:{marked_lines(SOURCE)[0]}")
        assert process.poll() is None
        process.stdin.close()
        assert process.err.rest().count("into the run:") == 1
        assert process.wait() == 0


def test_a_stall_is_announced_and_so_is_its_end(gpu, tmp_path):
    code = """if True:
        import select, fake_cuda as cuda
        cuda.start(), cuda.launch(), input()
        while not select.select([0], [], [], 0.01)[0]:
            cuda.launch(0.01)"""
    with watched(tmp_path / "run.gpuwhy", sys.executable, "-c", code, flags=["--stall-after", 1]) as process:
        process.err.expect("[stalled]")
        process.stdin.write(b"go\n")
        process.err.expect("has resumed")
        process.stdin.close()
        assert process.wait() == 0


def test_the_inner_of_two_runs_records_the_job(gpu, run, tmp_path):
    inner = tmp_path / "inner.gpuwhy"
    done = run(GPUWHY, "run", "-o", inner, "--", "sh", "-c", 'echo $LD_PRELOAD; "$@"; exit 3', "sh", *LEAK, 20)
    assert done.status == 3 and done.stdout.endswith("finished 20\n")
    assert done.stdout.count("libgpuwhy.so") == 1
    assert (Recorded(inner).last("gpu.launches"), Recorded(done.recording).last("gpu.launches")) == (20, 0)
    assert done.alarms == alarms_of(report_of(inner)) == []
