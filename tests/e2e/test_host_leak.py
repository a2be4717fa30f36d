"""host-leak on real programs: each cause, and healthy programs that look guilty."""

import ctypes.util
import os
import sys

import pytest
from conftest import PROGRAMS, marked_lines, needed_python

pytest_plugins = ["fake.fixtures"]

HOST = PROGRAMS / "host"
PACED = {"PYTHONPATH": HOST, "PYTHONDONTWRITEBYTECODE": 1}


def leak_in(result, cause, source):
    assert result.status == 0, result.stderr
    leak = result.only_alarm(f"host-leak/{cause}")
    assert leak["where"]["file"].endswith(source), result.stderr
    assert leak["where"]["line"] in marked_lines(HOST / "leaks" / source), result.stderr
    assert leak["evidence"]["seconds_to_full"] > 0
    return leak["evidence"]


@pytest.mark.parametrize("allocator", ["c", "jemalloc", "tcmalloc_minimal"])
def test_operator_new_is_seen_beside_heavy_churn(run, compile_c, allocator):
    library = ctypes.util.find_library(allocator)
    if not library:
        pytest.skip(f"lib{allocator} is not installed")
    result = run(compile_c("host/leaks/new_beside_churn.cc"), env={} if allocator == "c" else {"LD_PRELOAD": library})
    evidence = leak_in(result, "native-heap", "new_beside_churn.cc")
    assert evidence["bytes_per_second"] == pytest.approx(20e6, rel=0.15)


def test_mapping_is_followed_through_trims_and_moves(run, compile_c):
    evidence = leak_in(run(compile_c("host/leaks/mapping.c")), "mapping", "mapping.c")
    assert evidence["bytes_per_second"] == pytest.approx(50 * (6 << 16), rel=0.15)


def test_freed_blocks_that_cannot_be_reused(run, compile_c):
    run(compile_c("host/leaks/retention.c")).only_alarm("host-leak/allocator-retention")


@pytest.mark.parametrize("version", ["3.8", "3.14", "3.15"])
def test_small_objects_are_blamed_on_the_line_that_makes_them(run, version):
    result = run(needed_python(version), HOST / "leaks/small_objects.py", env=PACED)
    leak_in(result, "python-objects", "small_objects.py")


def test_a_list_leaks_inside_free_threaded_pythons_own_allocator(run):
    leak_in(run(needed_python("3.14t"), HOST / "leaks/plain_list.py", env=PACED), "native-heap", "plain_list.py")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_like_workers_are_one_finding(run, method):
    result = run(sys.executable, HOST / "leaks/workers.py", method, env=PACED)
    evidence = leak_in(result, "python-objects", "workers.py")
    assert evidence["processes"] == 3
    assert evidence["bytes_per_second"] == pytest.approx(3 * 50 * 200_000, rel=0.15)
    assert ("forked worker" if method == "fork" else "multiprocessing worker") in result.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("ctypes_malloc.py", "native-heap"),
        ("segments.py", "shared-memory"),
        ("copy_on_write.py", "copy-on-write"),
        ("processes.py", "processes"),
        ("descriptors.py", "descriptors"),
        ("resized_buffer.py", "python-objects"),
        ("threads.py", "mapping"),
    ],
)
def test_cause_and_line(run, source, cause):
    leak_in(run(sys.executable, HOST / "leaks" / source, env=PACED), cause, source)


@pytest.mark.usefixtures("gpu")
def test_pinned_memory_on_the_fake_gpu(run):
    env = PACED | {"PYTHONPATH": f"{HOST}:{os.environ['PYTHONPATH']}"}
    evidence = leak_in(run(sys.executable, HOST / "leaks/pinned.py", env=env), "pinned", "pinned.py")
    assert evidence["bytes_per_second"] == pytest.approx(50 * 400_000, rel=0.15)


def test_kept_batches_are_one_finding_though_each_holds_a_descriptor(run):
    result = run(needed_python("full"), HOST / "leaks/kept_batches.py", env=PACED)
    leak_in(result, "shared-memory", "kept_batches.py")


@pytest.mark.parametrize("source", sorted((HOST / "healthy").glob("*.py")), ids=lambda path: path.stem)
def test_healthy_program_raises_no_alarm(run, source):
    result = run(sys.executable, source, env=PACED)
    assert result.status == 0, result.stderr
    assert result.alarms == [], result.stderr
    assert "warning[" not in result.stderr


def test_short_run_says_that_it_cannot_tell(run):
    assert "host memory leaks" in [gap["what"] for gap in run("true").report["not_checked"]]


def test_process_that_outlives_the_job_is_noted(run):
    child = "import time; data = b'x' * 60_000_000; print(flush=True); time.sleep(4)"
    parent = f"""
import subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", {child!r}], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
child.stdout.readline()
time.sleep(1)
"""
    result = run(sys.executable, "-c", parent)
    assert result.alarms == []
    (note,) = [finding for finding in result.report["findings"] if finding["id"] == "host-leak"]
    assert note["evidence"]["held_bytes"] > 60e6


def test_plugin_keeps_its_own_operator_new(run, compile_c):
    plugin = compile_c("host/own_operator_new.cc", "-shared", "-fPIC", "-w", output="plugin.so")
    result = run(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL({str(plugin)!r}).count_own_calls())")
    assert result.stdout == "1\n"


def test_sampling_small_objects_leaves_tracemalloc_working(run):
    program = """
import time, tracemalloc
def grow(steps):
    for _ in range(steps):
        kept.append([str(i) * 2 for i in range(20_000)])
        time.sleep(0.1)
kept = []
grow(12)
tracemalloc.start()
grow(2)
print(tracemalloc.get_traced_memory()[0] > 2e6)
tracemalloc.stop()
grow(2)
"""
    result = run(sys.executable, "-c", program)
    assert (result.status, result.stdout) == (0, "True\n")
