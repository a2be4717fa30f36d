"""Aborts and their messages, the limits of the machine and the scheduler, and a bare status."""

import sys
import time

import pytest
from conftest import GPUWHY, PROGRAMS, alarms_of, marked_lines, needed_python, report_of
from test_faults import in_private_mounts
from watched import watched

FAILURES = PROGRAMS / "failures"


def test_an_abort_has_its_message_and_the_python_lines_of_its_threads(run, compile_c):
    finding = run(compile_c("failures/gives_up.cc")).only_alarm("crash/signal")
    assert finding["evidence"]["message"] == "shard 3 is empty"

    library = compile_c("failures/gives_up.cc", "-shared", "-fPIC", "-g0", output="libring.so")
    script = FAILURES / "native_thread.py"
    for version in "3.8", "3.12", "3.14t":
        finding = run(needed_python(version), script, library).only_alarm("crash/signal")
        assert finding["evidence"]["message"].endswith("'std::runtime_error' what():  ring is broken, token=***")
        assert [finding["where"]["line"]] == marked_lines(script)
        assert marked_lines(script, "THREAD")[0] in [place["where"].get("line") for place in finding["related"]]


def test_a_full_disk_is_named(tmp_path):
    disk, recording = tmp_path / "disk", tmp_path / "run.gpuwhy"
    disk.mkdir()
    job = f"open('{disk}/checkpoint', 'wb').write(bytes(1 << 20))"
    script = 'mount -t tmpfs -o size=64k none "$1"; shift; "$@"'
    in_private_mounts(script, disk, GPUWHY, "run", "-o", recording, "--", sys.executable, "-c", job)
    (finding,) = alarms_of(report_of(recording))
    assert f"the file system at {disk} is full" in finding["summary"]
    assert (finding["evidence"]["path"], finding["evidence"]["free_bytes"]) == (f"{disk}/checkpoint", 0)


def test_a_bare_status(run, compile_c):
    program, source = compile_c("failures/no_room.c"), FAILURES / "no_room.c"
    finding = run(program, "/dev/full").only_alarm("crash/unknown")
    assert (finding["evidence"]["path"], [finding["where"]["line"]]) == ("/dev/full", marked_lines(source))

    assert run(program, "memory").report["findings"] == []

    done = run(program, "exit")
    assert done.report["findings"] == []
    assert [done.report["last_seen"]["where"]["line"]] == marked_lines(source, "EXIT")
    assert "it called exit here" in done.stderr


def test_a_full_disk_that_the_job_got_over_is_not_blamed(run):
    job = "import os\ntry: os.write(os.open('/dev/full', os.O_WRONLY), b'x')\nexcept OSError: pass\n1 / 0"
    assert "died of ZeroDivisionError" in run(sys.executable, "-c", job).only_alarm("crash/exception")["summary"]


def test_too_many_open_files(run):
    job = (
        "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))\n[open('/dev/null') for _ in range(99)]"
    )
    finding = run(sys.executable, "-c", job).only_alarm("crash/exception")
    assert "its limit of 40 open files" in finding["summary"]
    assert finding["where"]["line"] == 3


@pytest.mark.parametrize("seconds_left, alarms", [(1, 1), (3600, 0)], ids=["at-the-limit", "cancelled"])
def test_a_schedulers_time_limit(tmp_path, monkeypatch, seconds_left, alarms):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + seconds_left))
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", "echo ready; exec sleep 60") as process:
        process.out.expect("ready")
        process.terminate()
        process.wait()
    found = alarms_of(report_of(tmp_path / "run.gpuwhy"))
    assert ["time limit" in finding["summary"] for finding in found] == [True] * alarms
