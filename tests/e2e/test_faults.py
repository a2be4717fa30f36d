"""When gpuwhy or its surroundings fail, the job runs on, the recording stays readable and nothing is left behind."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import GPUWHY, PROGRAMS, ROOT, alarms_of, gpuwhy, report_of
from recorded import Recorded
from watched import state_of, wait_until, watched

pytest_plugins = ["fake.fixtures"]

LEAK = [sys.executable, PROGRAMS / "hazards/leaks_until_told.py"]


def launches_in(recording):
    try:
        return Recorded(recording).last("gpu.launches")
    except Exception:  # not made yet, or locked for a write
        return 0


def children_of(pid):
    stats = (path / "stat" for path in Path("/proc").glob("[0-9]*"))
    found = []
    for stat in stats:
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return found


def test_gpuwhy_is_killed(gpu, tmp_path):
    recording = tmp_path / "out" / "run.gpuwhy"
    recording.parent.mkdir()
    then_a_program = ["sh", "-c", '"$@" && sh -c "echo and a child"', "sh", *LEAK]
    with watched(recording, *then_a_program) as process:
        seen = wait_until(lambda: launches_in(recording))
        children = children_of(process.pid)
        process.kill()
        process.wait()
        process.stdin.close()
        assert process.out.rest().endswith("\nand a child\n") and process.err.rest() == ""
        wait_until(lambda: {state_of(pid) for pid in children} <= {None, "Z"})
    assert alarms_of(report_of(recording)) == []
    assert launches_in(recording) >= seen
    assert os.listdir(recording.parent) == [recording.name]


def test_gpuwhy_is_stopped(gpu, tmp_path):
    recording = tmp_path / "run.gpuwhy"
    with watched(recording, *LEAK) as process:
        process.out.expect("ready")
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process.pid) == "T")
        process.stdin.close()
        steps = int(process.out.expect("finished"))
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0
    assert launches_in(recording) == steps


def in_private_mounts(script, *arguments):
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if subprocess.run([*unshare, "mount -t tmpfs none /dev/shm"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    return subprocess.run([*unshare, script, "sh", *arguments], capture_output=True, text=True, timeout=100)


def test_the_disk_fills_during_the_run(gpu, tmp_path):
    (tmp_path / "disk").mkdir()
    job = 'sleep 1.2; cat /dev/zero >disk/filler 2>/dev/null; "$@"; exit 7'
    script = f"""cd {tmp_path}; mount -t tmpfs -o size=1m none disk
        gpuwhy=$1; shift
        "$gpuwhy" run -o disk/run.gpuwhy -- sh -c '{job}' sh "$@" || echo status $?
        cp disk/run.gpuwhy* ."""
    done = in_private_mounts(script, GPUWHY, *LEAK, "300")
    assert done.stdout.endswith("finished 300\nstatus 7\n"), done.stderr
    assert "No space left" in done.stderr and "warning[gpu-leak]" in done.stderr
    assert report_of(tmp_path / "run.gpuwhy")["schema"] == 1


def test_the_recording_outgrows_the_limit_on_file_size(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = gpuwhy("run", "--", "true", cwd=tmp_path, preexec_fn=limit)
    assert (done.returncode, os.listdir(tmp_path)) == (125, [])


@pytest.mark.parametrize("options", ["size=4k", "ro"])
def test_dev_shm_and_tmp_are_not_needed(gpu, tmp_path, options):
    script = f'mount -t tmpfs -o {options} none /dev/shm; TMPDIR=/dev/shm "$@"; ls -A /dev/shm'
    done = in_private_mounts(script, GPUWHY, "run", "-o", tmp_path / "run.gpuwhy", "--", *LEAK, "10")
    assert done.stdout.endswith("finished 10\n"), done.stderr
    assert launches_in(tmp_path / "run.gpuwhy") == 10


def test_a_read_only_folder_is_refused_before_the_job_starts(tmp_path):
    done = in_private_mounts(f'mount -t tmpfs -o ro none {tmp_path}; cd {tmp_path}; "$@"', GPUWHY, "run", "--", "echo")
    assert (done.returncode, done.stdout) == (125, "")
    assert "Read-only file system" in done.stderr


@pytest.mark.parametrize("fault", ["hang", "fail", "hang-later", "fail-later"])
def test_nvml_is_sick(gpu, run, fault):
    done = run(*LEAK, 100, env={"FAKE_NVML": fault, "FAKE_NVML_AFTER_MS": 200})
    assert done.status == 0 and done.stdout.endswith("finished 100\n")
    assert launches_in(done.recording) == 100
    others = [alarm["cause"] for alarm in done.alarms if alarm["id"] != "gpu-leak"]
    assert others == ["hardware"] * (fault == "fail-later")  # NVML then says that the GPU is lost


@pytest.mark.parametrize("seed", range(4))
def test_the_job_scribbles_on_the_shared_memory(gpu, run, seed):
    done = run(gpu.compile("hazards/scribble.c", f"-I{ROOT}/src"), seed, flags=["--stall-after", 0.2])
    assert (done.status, done.stdout) == (0, "unharmed\n"), done.stderr
    assert "\x1b" not in done.stderr
    for form in "text", "json", "markdown", "html":
        assert gpuwhy("report", "--format", form, done.recording).returncode == 0


def test_a_storm_of_short_processes(run, compile_c):
    done = run(compile_c("hazards/storm.c"), 10000, timeout=250)
    assert (done.status, done.stdout, done.alarms) == (0, "10000\n", [])
    assert done.recording.stat().st_size < 5 * 2**20


def test_a_daemon_outlives_gpuwhy(gpu, tmp_path):
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", 'exec 3<&0; "$@" <&3 & exit 0', "sh", *LEAK) as process:
        process.out.expect("ready")
        assert process.wait() == 0
        process.stdin.close()
        process.out.expect("finished")


def test_gpuwhy_without_memory_stops_watching_and_still_gives_the_status(tmp_path):
    job = (
        "trap 'exit 7' TERM; echo ready; read line; for i in $(seq 2000); do sleep 0.2 & done; wait; echo on; read line"
    )
    with watched(tmp_path / "run.gpuwhy", "sh", "-c", job) as gpuwhy:
        gpuwhy.out.expect("ready")
        resource.prlimit(gpuwhy.pid, resource.RLIMIT_DATA, (1, 1))
        gpuwhy.stdin.write(b"\n")
        gpuwhy.err.expect("stops watching")
        gpuwhy.out.expect("on")
        gpuwhy.terminate()
        assert gpuwhy.wait() == 7
