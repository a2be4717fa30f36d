"""`stalled`, on programs that hang and on programs that only look so."""

import contextlib
import os
import pty
import signal
import socket
import sys
import threading
import time

import pytest
from conftest import PROGRAMS, marked_lines, needed_python
from watching import Watched, display

pytest_plugins = ["fake.fixtures"]

HANGS, HANGS_C, ON_GPU = (PROGRAMS / "stalls" / name for name in ("hangs.py", "hangs.c", "on_gpu.c"))
WELL = PROGRAMS / "stalls" / "quiet_but_well.py"
ANNOUNCEMENT = "warning[stalled]"


def stall_of(folder, cause, *command, **options):
    """Waits for the announcement, stops the job, and gives the finding."""
    with Watched(folder, command, **options) as job:
        job.wait_for(ANNOUNCEMENT)
        finding = job.stop().only_alarm(f"stalled/{cause}")
    assert finding["severity"] == "error"
    assert finding["evidence"]["seconds"] >= 1
    assert finding["fix"]
    return finding


def assert_at(place, source, mark):
    assert place["where"]["file"] == str(source)
    assert place["where"]["line"] in marked_lines(source, mark)


@pytest.mark.parametrize(
    ("how", "cause", "said"),
    [
        ("prompt", "stdin", "input"),
        ("debugger", "debugger", "debugger"),
        ("deadlock_beside_heartbeat", "lock", "lock"),
        ("file_lock", "lock", "/lock"),
        ("chatty_marker", "polling", "loop"),
        ("status_file", "polling", "loop"),
        ("marker_in_asyncio", "polling", "done"),
        ("retries", "polling", "loop"),
        ("sleep_in_one_turn", "polling", "sleeps for"),
        ("endless_sleep", "polling", "sleeps for"),
        ("silent_peer", "network", "127.0.0.1:"),
        ("silent_peer_in_pool", "network", "thread"),
        ("silent_peer_in_asyncio", "network", "127.0.0.1:"),
        ("never_set_in_asyncio", "lock", "task"),
        ("marker_by_program", "polling", "loop"),
        ("fifo", "file", "batches"),
        ("stuck_executor", "child", "the holdup is at"),
        ("timed_get", "child", "the holdup is at"),
        ("full_pipe", "child", "full pipe"),
        ("join_before_get", "child", "full pipe"),
        ("stopped_child", "child", "kill -CONT"),
        ("thread_left_at_exit", "lock", "another thread"),
    ],
)
def test_python_hang(tmp_path, how, cause, said):
    finding = stall_of(tmp_path, cause, sys.executable, HANGS, how)
    assert_at(finding, HANGS, f"# {how}")
    assert said in finding["summary"] + finding["fix"]


def test_both_sides_of_a_deadlock_are_shown(tmp_path):
    finding = stall_of(tmp_path, "lock", sys.executable, HANGS, "deadlock")
    assert "deadlock" in finding["summary"]
    for side in (finding, finding["related"][0]):
        assert_at(side, HANGS, "# deadlock")


@pytest.mark.parametrize("how", ["stuck_worker", "stuck_pool", "sleeping_loader"])
def test_a_wait_is_followed_to_the_child_that_is_stuck(tmp_path, how):
    python = needed_python("full") if "loader" in how else sys.executable
    finding = stall_of(tmp_path, "child", python, HANGS, how)
    assert_at(finding, HANGS, f"# {how}")
    assert_at(finding["related"][0], HANGS, f"the holdup of {how}.")


def test_a_pool_that_waits_for_a_dead_worker(tmp_path):
    with Watched(tmp_path, [sys.executable, HANGS, "dead_worker"]) as job:
        job.wait_for(ANNOUNCEMENT)
        alarms = {alarm["id"]: alarm for alarm in job.stop().alarms}
    finding = alarms["stalled"]
    assert alarms["crash"]["evidence"]["later_failures"] == 0  # the rest were told to stop
    assert finding["cause"] == "child"
    assert "why that process ended" in finding["fix"]
    assert_at(finding, HANGS, "# dead_worker")
    assert not finding.get("related")


def test_shells_and_filters_are_looked_through(tmp_path):
    finding = stall_of(tmp_path, "file", "sh", "-c", f"{sys.executable} {HANGS} fifo | cat; echo done")
    assert_at(finding, HANGS, "# fifo")


def test_a_shell_loop_is_polling(tmp_path):
    stall_of(tmp_path, "polling", "sh", "-c", "until test -e done; do sleep 0.4; done", stall_after=2)


def test_a_loop_in_a_shell_script_is_polling(tmp_path):
    (tmp_path / "wait.sh").write_text("while [ ! -f done ]\ndo\n  sleep 0.4\ndone\n")
    stall_of(tmp_path, "polling", "sh", "-e", "wait.sh", stall_after=2)


def test_polling_in_a_library(tmp_path):
    library = tmp_path / "site-packages"
    library.mkdir()
    (library / "cache.py").write_text(
        "import os, time\ndef get():\n  while not os.path.exists('x'):\n    time.sleep(0.1)"
    )
    (tmp_path / "job.py").write_text("import cache\ncache.get()  # CAUSE")
    finding = stall_of(tmp_path, "polling", sys.executable, tmp_path / "job.py", env={"PYTHONPATH": str(library)})
    assert_at(finding, tmp_path / "job.py", "CAUSE")


def test_a_loop_that_checks_and_also_advances_is_shown_once_as_a_note(tmp_path):
    with Watched(tmp_path, [sys.executable, HANGS, "counted_tries"]) as job:
        job.wait_for("note[stalled]")
        time.sleep(2)
        assert job.err.read_text().count("[stalled]") == 1
        done = job.stop()
    (finding,) = [finding for finding in done.report["findings"] if finding["id"] == "stalled"]
    assert (finding["severity"], finding["cause"], finding["evidence"]["may_be_working"]) == ("note", "polling", 1)
    assert_at(finding, HANGS, "# counted_tries")


def test_window(tmp_path):
    with display() as screen:
        finding = stall_of(tmp_path, "window", needed_python("full"), HANGS, "window", env=screen)
    assert_at(finding, HANGS, "# window")


def test_a_rank_that_never_joins_the_collective(tmp_path):
    source = PROGRAMS / "stalls" / "absent_rank.py"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [
        needed_python("full"),
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [*torchrun, "--nproc-per-node=2", source]
    finding = stall_of(tmp_path, "collective", *command, stall_after=3, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert_at(finding, source, "CAUSE")
    assert_at(finding["related"][0], source, "HOLDUP")


# Without optimisation, frames cannot be unwound from the registers that /proc shows.
@pytest.mark.parametrize(("how", "cause", "flag"), [("prompt", "stdin", "-O1"), ("deadlock", "lock", "-O0")])
def test_native_hang(tmp_path, compile_c, how, cause, flag):
    finding = stall_of(tmp_path, cause, compile_c(HANGS_C, flag), how)
    assert_at(finding, HANGS_C, f"// {how}")
    assert "main" in [frame["function"] for frame in (finding, *finding.get("related", []))[-1]["stack"]]


def test_a_thread_that_waits_for_its_own_lock_has_no_other_side(tmp_path, compile_c):
    finding = stall_of(tmp_path, "lock", compile_c(HANGS_C, "-O0"), "relock")
    assert_at(finding, HANGS_C, "// relock")
    assert "already holds" in finding["summary"]
    assert not finding.get("related")


def test_a_call_that_a_stop_would_break_is_not_disturbed(tmp_path, compile_c):
    with Watched(tmp_path, [compile_c(HANGS_C, "-O0"), "epoll"]) as job:
        job.wait_for(ANNOUNCEMENT)
        job.process.stdin.write(b"x")
        job.process.stdin.flush()
        done = job.finish()
    assert (done.status, done.stdout) == (0, "woke with 1\n")
    assert_at(done.only_alarm("stalled/stdin"), HANGS_C, "// epoll")


def test_a_stall_that_took_most_of_the_run_is_a_warning(tmp_path, compile_c):
    with Watched(tmp_path, [compile_c(HANGS_C, "-O0"), "marker"]) as job:
        job.wait_for(ANNOUNCEMENT)
        (tmp_path / "done").touch()
        done = job.finish()
    assert done.stdout == "pause is 200000000\n"
    finding = done.only_alarm("stalled/polling")
    assert finding["severity"] == "warning"
    assert_at(finding, HANGS_C, "// marker")


def test_resuming_is_announced_and_leaves_a_note(tmp_path):
    script = f"{sys.executable} {HANGS} marker; while :; do echo step; sleep 0.1; done"
    with Watched(tmp_path, ["sh", "-c", script]) as job:
        start = time.monotonic()
        job.wait_for(ANNOUNCEMENT)
        (tmp_path / "done").touch()
        stalled_for = time.monotonic() - start
        job.wait_for("resumed")
        time.sleep(stalled_for)
        report = job.stop().report
    assert [(f["severity"], f["cause"]) for f in report["findings"] if f["id"] == "stalled"] == [("note", "polling")]


@pytest.mark.parametrize(
    ("kernel", "cause", "name"),
    [("_Z13wait_for_peerPVi", "gpu-wait", "wait_for_peer"), ("ncclDevKernel_AllReduce", "collective", None)],
)
def test_a_kernel_that_never_ends(tmp_path, gpu, kernel, cause, name):
    gpu.set(FAKE_CUDA_SPIN=int(cause == "gpu-wait"))
    finding = stall_of(tmp_path, cause, gpu.compile(ON_GPU), "kernel", kernel)
    assert_at(finding, ON_GPU, "// kernel")
    assert finding["evidence"]["kernel"] == (name or kernel)


@pytest.mark.parametrize("spin", [0, 1])
@pytest.mark.parametrize(("how", "call"), [("upload", "cuMemcpyHtoD_v2"), ("launch", "cuLaunchKernel")])
def test_a_call_that_blocks_behind_a_hung_kernel(tmp_path, gpu, how, call, spin):
    gpu.set(FAKE_CUDA_SPIN=spin)
    finding = stall_of(tmp_path, "gpu-wait", gpu.compile(ON_GPU), "behind", how)
    assert_at(finding, ON_GPU, f"// {how}")
    assert finding["evidence"]["call"] == call


def test_a_full_queue_that_moves_is_no_stall(gpu, run):
    gpu.set(FAKE_CUDA_SPIN=1)
    assert_well(run(gpu.compile(ON_GPU), "full_queue", flags=["--stall-after", 1.5]))


def test_a_launch_that_compiles_is_no_alarm(gpu, run):
    gpu.set(FAKE_CUDA_SPIN=1, FAKE_CUDA_JIT_MS=4000)
    job = "import fake_cuda as cuda; cuda.start(); cuda.launch()"
    assert_well(run(sys.executable, "-c", job, flags=["--stall-after", 1]))


def test_gpu_memory_held_meanwhile(tmp_path, gpu):
    finding = stall_of(tmp_path, "gpu-wait", sys.executable, HANGS, "hung_kernel")
    assert_at(finding, HANGS, "# hung_kernel")
    assert finding["evidence"]["gpu_bytes_held"] >= 1 << 30


def assert_well(done):
    assert done.status == 0, done.stderr
    assert "[stalled]" not in done.stderr.replace("note[stalled]", "")


@pytest.mark.parametrize(
    "how",
    [
        "waits_for_busy_child",
        "saves_slowly",
        "logs_steps",
        "works_lightly",
        "works_until_told",
        "paces_itself_by_an_event",
        "works_between_long_sleeps",
        "is_paced_by_a_scheduler",
        "is_paced_by_a_timerfd",
        "is_paced_by_timers",
        "is_paced_by_slow_timers",
        "is_paced_by_signals",
        "is_paced_by_asyncio",
        "is_paced_by_a_shell",
        "keeps_alive_beside_a_scheduler",
        "runs_tasks_that_sleep",
        "consumes_a_queue",
        "waits_for_a_slow_closure",
        "is_released_by_a_worker",
        "sends_until_told",
        "grows_slowly",
        "starts_programs",
        "sleeps_once",
        "sleeps_on_several_lines",
        "serves",
        "serves_from_a_thread",
        "serves_with_asyncio",
        "launches_rarely",
    ],
)
def test_quiet_is_not_stalled(run, gpu, how):
    assert_well(run(sys.executable, WELL, how, flags=["--stall-after", 1.2]))


def trickle(listener):
    with listener.accept()[0] as client:
        for _ in range(9):
            time.sleep(0.3)
            client.sendall(b"x")


def drain(listener):
    with listener.accept()[0] as client:
        while client.recv(1 << 16):
            pass


@pytest.mark.parametrize(
    ("how", "serve"), [("downloads_slowly", trickle), ("downloads_in_background", trickle), ("uploads_in_steps", drain)]
)
def test_a_transfer_that_moves_is_not_stalled(run, how, serve):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        assert_well(run(sys.executable, WELL, how, listener.getsockname()[1], flags=["--stall-after", 1.5]))


def test_a_prompt_between_commands_is_idle(tmp_path):
    keyboard, terminal = pty.openpty()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, keyboard)
        stack.callback(os.close, terminal)
        job = stack.enter_context(Watched(tmp_path, [sys.executable, "-i"], stdin=terminal))
        job.wait_for(">>>")
        time.sleep(2.2)
        os.write(keyboard, b"exit()\n")
        done = job.finish()
    assert_well(done)
    assert "idle, not stalled" in done.stderr


def test_a_suspended_job_is_not_stalled(tmp_path):
    with Watched(tmp_path, ["sh", "-c", "echo ready; while :; do echo step; sleep 0.1; done"]) as job:
        job.wait_for("ready")
        os.killpg(job.process.pid, signal.SIGSTOP)
        time.sleep(2.2)
        os.killpg(job.process.pid, signal.SIGCONT)
        time.sleep(0.5)
        assert not job.stop().alarms
