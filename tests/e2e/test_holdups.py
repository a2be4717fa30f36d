"""The thread, task or process that holds a job up, and `gpuwhy stacks`."""

import contextlib
import json
import math
import sqlite3
import subprocess
import sys

import pytest
from conftest import PROGRAMS, VERSIONS, alarms_of, gpuwhy, marked_lines, needed_python, report_of, unpacked
from watching import Watched, wait_until

HOLDUPS = PROGRAMS / "stalls" / "holdups.py"


def stall_of(folder, *command, announced="warning[stalled]", **options):
    with Watched(folder, [sys.executable, *command], **options) as job:
        job.wait_for(announced)
        (finding,) = [finding for finding in job.stop().report["findings"] if finding["id"] == "stalled"]
    return finding


def mark_of(place):
    return place["where"]["source"].partition("# ")[2]


@pytest.mark.parametrize(
    ("how", "cause", "said"),
    [
        ("dead_thread", "lock", "died of KeyError"),
        ("dead_future", "lock", "died of KeyError"),
        ("dead_task", "lock", "died of KeyError"),
        ("dead_worker", "child", "died of KeyError"),
        ("lock_from_parent", "child", "forked while another thread held that lock"),
        ("handlers", "lock", "2 more threads wait behind the same holder"),
        ("exhausted_pool", "lock", "waits for a future itself"),
        ("pool_of_waiters", "lock", "waits for a future itself"),
        ("short_shard", "child", "ended as the wait began"),
        ("unanswered", "child", "all that can get at its pipe or semaphore wait on one too"),
        ("full_pipe", "child", "blocked writing to a full pipe"),
    ],
)
def test_the_holdup_is_named(tmp_path, how, cause, said):
    finding = stall_of(tmp_path, HOLDUPS, how)
    assert (finding["severity"], finding["cause"], mark_of(finding)) == ("error", cause, how)
    assert f"the holdup of {how}." in map(mark_of, finding["related"])
    assert said in " ".join([finding["summary"], *finding["details"]])


@pytest.mark.parametrize(
    ("how", "cause"), [("gathered_task", "lock"), ("leaked_permit", "lock"), ("steps_stop", "file")]
)
def test_a_wait_is_followed_to_its_end(tmp_path, how, cause):
    finding = stall_of(tmp_path, HOLDUPS, how)
    assert (finding["severity"], finding["cause"], mark_of(finding)) == ("error", cause, how)


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("busy_loop", "busy-loop"),
        ("waits_with_a_bar", "polling"),
        ("polls_after_light_steps", "polling"),
    ],
)
def test_a_loop_that_may_be_working_is_a_note(tmp_path, how, cause):
    finding = stall_of(tmp_path, HOLDUPS, how, announced="note[stalled]")
    assert (finding["severity"], finding["cause"], mark_of(finding)) == ("note", cause, how)


@pytest.mark.parametrize(
    ("kind", "rounds"), [("barrier", 1), ("event", 2), ("semaphore", 1), ("queue", 1), ("pipe", 1)]
)
def test_a_wait_that_another_process_will_end_is_a_note(run, kind, rounds):
    done = run(sys.executable, PROGRAMS / "stalls" / "woken_late.py", kind, rounds, flags=["--stall-after", "1"])
    (finding,) = done.report["findings"]
    assert (finding["id"], finding["severity"]) == ("stalled", "note")
    assert finding["evidence"]["times"] == rounds
    assert "warning[" not in done.stderr


def test_stopped_steps_beside_answered_heartbeats_are_not_called_well(tmp_path):
    with Watched(tmp_path, [sys.executable, HOLDUPS, "silent_socket"]) as job:
        wait_until(lambda: "note[stalled]" in gpuwhy("report", job.recording).stdout)
        result = job.stop()
    (finding,) = result.report["findings"]
    assert (finding["severity"], finding["cause"], mark_of(finding)) == ("note", "network", "silent_socket")
    assert "the job may be stuck" in result.stderr


@pytest.mark.parametrize(
    ("where", "subject"), [("in_a_child", "127.0.0.1:"), ("in_a_thread", "127.0.0.1:"), ("in_a_shell", "rows")]
)
def test_a_part_of_the_job_may_be_working_on_the_answer(run, where, subject):
    done = run(sys.executable, PROGRAMS / "stalls" / "slow_answer.py", where, flags=["--stall-after", "1"])
    (finding,) = done.report["findings"]
    assert (finding["id"], finding["severity"]) == ("stalled", "note")
    assert finding["evidence"]["detail"].startswith(subject)
    assert "warning[" not in done.stderr


@pytest.mark.parametrize("how", ["pipe heartbeats", "event"])
def test_a_worker_that_is_paced_by_timeouts_is_not_deadlocked(run, how):
    done = run(sys.executable, PROGRAMS / "stalls" / "paced_worker.py", *how.split(), flags=["--stall-after", "1"])
    assert (done.status, done.alarms) == (0, [])
    assert "warning[" not in done.stderr


def test_a_stall_stands_though_the_job_ignores_the_order_to_stop(tmp_path):
    def looked_again():
        with contextlib.closing(sqlite3.connect(f"file:{job.recording}?mode=ro", uri=True)) as recording:
            times = dict(recording.execute("SELECT kind, max(time) FROM event GROUP BY kind"))
        return times.get("inspection", 0) > times.get("signal", math.inf) + 1

    with Watched(tmp_path, [sys.executable, HOLDUPS, "ignores_the_order_to_stop"]) as job:
        job.wait_for("warning[stalled]")
        job.process.terminate()
        wait_until(looked_again)
        (finding,) = alarms_of(report_of(job.recording))
    assert (finding["id"], mark_of(finding)) == ("stalled", "dead_thread")


def test_a_mutex_whose_owner_has_ended_is_found_beside_a_watchdog(tmp_path, compile_c):
    with Watched(tmp_path, [compile_c(PROGRAMS / "stalls" / "abandoned_mutex.c", "-pthread")]) as job:
        job.wait_for("warning[stalled]")
        (finding,) = job.stop().alarms
    assert "the thread that holds the lock has ended" in finding["details"]
    assert "CAUSE" in finding["where"]["source"]


def test_a_shell_loop_of_commands_that_succeed_is_no_alarm_for_its_parent(tmp_path):
    script = "for i in 1 2 3 4 5 6 7 8; do touch $i; sleep 0.4; done"
    with Watched(
        tmp_path, [sys.executable, "-c", f"import subprocess; subprocess.run(['bash', '-c', '{script}'])"]
    ) as job:
        wait_until((tmp_path / "8").exists)
        result = job.stop()
    assert result.alarms == []
    assert "warning[" not in result.stderr


def test_a_metrics_port_does_not_make_stopped_training_idle(tmp_path):
    (tmp_path / "job.py").write_text(
        "import queue, socket, threading, time, torch\n"
        "threading.Thread(target=socket.create_server(('127.0.0.1', 0)).accept, daemon=True).start()\n"
        "model, batches = torch.nn.Linear(8, 8), queue.Queue()\n"
        "optimizer = torch.optim.SGD(model.parameters(), 0.1)\n"
        "for _ in range(60):\n    batches.put(torch.ones(8, 8))\n"
        "for step in range(99):\n    batch = batches.get()  # waits\n"
        "    model(batch).sum().backward()\n    optimizer.step()\n    time.sleep(0.02)\n"
    )
    with Watched(tmp_path, [needed_python("full"), "job.py"]) as job:
        job.wait_for("warning[stalled]")
        (finding,) = [finding for finding in job.stop().alarms if finding["id"] == "stalled"]
    assert (finding["cause"], mark_of(finding)) == ("lock", "waits")


def test_a_librarys_ticking_thread_is_not_progress(tmp_path):
    library = tmp_path / "site-packages"
    library.mkdir()
    (library / "bar.py").write_text(
        "import threading, time\n"
        "def draw():\n  while True:\n    print(time.time(), '#' * 4000, flush=True)\n    time.sleep(0.05)\n"
        "threading.Thread(target=draw, daemon=True).start()\n"
    )
    (tmp_path / "job.py").write_text("import bar, os\nos.mkfifo('batches')\nopen('batches')  # waits\n")
    finding = stall_of(tmp_path, "job.py", env={"PYTHONPATH": str(library)})
    assert (finding["severity"], finding["cause"], mark_of(finding)) == ("error", "file", "waits")


@pytest.mark.parametrize(
    ("condition", "severity"), [("not os.path.exists('done')", "error"), ("os.getloadavg()", "note")]
)
def test_names_and_comments_change_nothing(tmp_path, condition, severity):
    for name, comment in ("steps", "train"), ("remaining_retries", "poll and wait until ready; no retry needed"):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "job.py").write_text(
            f"import os, time\n{name} = 0\nwhile {condition}:  # {comment}\n  {name} += 1\n  time.sleep(0.1)\n"
        )
        finding = stall_of(folder, "job.py", announced="warning[" if severity == "error" else "note[")
        assert (finding["severity"], finding["cause"]) == (severity, "polling")


@contextlib.contextmanager
def waiting(python, name="taker"):
    with subprocess.Popen([python, HOLDUPS, "everything", name], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process.pid
        finally:
            process.kill()


def marked_stacks(*arguments):
    """The stacks by the mark of their innermost line of ours."""
    stacks = json.loads(gpuwhy("stacks", "--format", "json", *arguments).stdout)["stacks"]
    return {mark_of(stack): stack for stack in stacks if (stack["where"] or {}).get("source")}


def assert_everything(stacks):
    (holder,) = stacks["holds"]["owners"]
    assert holder["name"] == "holder"
    assert {mark: (stack["kind"], len(stack["owners"]), stack["doing"]) for mark, stack in stacks.items()} == {
        "": ("main-thread", 1, "waits in its event loop"),
        "holds": ("thread", 1, "sleeps"),
        "takes": ("thread", 3, f"waits for a lock that thread {holder['thread']} holds"),
        "takes again": ("thread", 1, f"waits for a lock that thread {holder['thread']} holds"),
        "gathers": ("task", 1, "awaits other tasks"),
        "fetches": ("task", 2, "waits for another task"),
        "is forgotten": ("task", 1, "waits for another task"),
        "fails": ("task", 1, "has died of ValueError: no such shard"),
    }
    assert "nanosleep" in str(stacks["holds"]["stack"][0]) or "select" in str(stacks["holds"]["stack"][0])


@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_of_a_running_process(version):
    with waiting(needed_python(version)) as pid:
        assert_everything(marked_stacks(pid))


def test_a_stall_stores_the_stacks(tmp_path):
    with Watched(tmp_path, [sys.executable, HOLDUPS, "everything", "taker"]) as job:
        wait_until(lambda: "at the last stall" in gpuwhy("stacks", job.recording).stdout, job.err.read_text)
        job.stop()
    assert_everything(marked_stacks(tmp_path / "watched.gpuwhy"))
    log, narrow = (gpuwhy("stacks", tmp_path, env={"COLUMNS": width}).stdout for width in ("", "44"))
    assert log.startswith("== at the last stall\n")
    assert "3 threads such as taker: waits for a lock" in log
    frame = f"holdups.py:{marked_lines(HOLDUPS, '# takes')[0]} in take"
    assert f"{frame}  | with lock:  # takes\n" in log
    assert f"{frame}\n      | with lock:  # takes\n" in narrow


def test_a_death_stores_the_stacks(run):
    done = run(sys.executable, "-c", "raise KeyError('label')")
    assert "main thread: raised KeyError: 'label'" in gpuwhy("stacks", done.recording).stdout


def test_stacks_of_a_recording_from_before_they_were_stored(tmp_path):
    assert "loss.item()" in gpuwhy("stacks", unpacked("stalls/torch_waits_for_kernel", tmp_path)).stdout


def test_a_threads_name_stays_text():
    with waiting(sys.executable, "a\x1b]0;b\x07\n== c%s%n") as pid:
        text, stacks = gpuwhy("stacks", pid).stdout, marked_stacks(pid)
    assert "%s%n" in text
    assert not {"\x1b", "\x07"} & set(text)
    assert "\n==" not in text
    assert stacks["takes"]["owners"][0]["name"].endswith("%s%n")


@pytest.mark.parametrize(
    "arguments", [[], ["4194305"], ["missing.gpuwhy"], ["junk.gpuwhy"], ["empty"], ["--format", "html", "1"], ["--no"]]
)
def test_bad_input_gets_one_line(tmp_path, arguments):
    (tmp_path / "junk.gpuwhy").write_text("junk" * 1000)
    (tmp_path / "empty").mkdir()
    done = gpuwhy("stacks", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
