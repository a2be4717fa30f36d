"""host-oom with real limits: a cgroup, `ulimit -v`, a small /dev/shm and Ray's monitor."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import GPUWHY, PROGRAMS, ROOT, Run, marked_lines, needed_python

ENDINGS = PROGRAMS / "host/endings"
PROGRAM = ENDINGS / "out_of_memory.py"
PACED = {"PYTHONPATH": PROGRAMS / "host", "PYTHONDONTWRITEBYTECODE": 1}
LIMIT = 300 << 20


def own_cgroup():
    """The folder of this process's memory cgroup, and the files that limit memory and swap in a child of it."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory" + paths["memory"]), "memory.limit_in_bytes", "memory.swappiness"
    return Path("/sys/fs/cgroup" + paths.get("", "/")), "memory.max", "memory.swap.max"


@pytest.fixture
def limited():
    """The start of a command that runs the rest in a new cgroup, below this process's own."""
    parent, limit_file, swap_file = own_cgroup()
    folder = parent / f"gpuwhy-test-{os.getpid()}"
    try:
        folder.mkdir()
        (folder / limit_file).write_text(str(LIMIT))
    except OSError as error:
        with contextlib.suppress(OSError):
            folder.rmdir()
        pytest.skip(f"this machine does not let the tests make a memory cgroup: {error}")
    with contextlib.suppress(OSError):
        (folder / swap_file).write_text("0")
    yield ["sh", "-c", f'echo $$ > "{folder}/cgroup.procs" && exec "$@"', "limited"]
    while (folder / "cgroup.procs").read_text():
        time.sleep(0.05)
    folder.rmdir()


@pytest.fixture
def run_under(tmp_path):
    """run_under(wrapper, command...) records a job with gpuwhy itself inside a namespace."""

    def record(wrapper, *command):
        if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
            pytest.skip("this machine does not allow user namespaces")
        recording = tmp_path / "run.gpuwhy"
        whole = [*wrapper, GPUWHY, "run", "-o", recording, "--", *command]
        done = subprocess.run(whole, capture_output=True, text=True, timeout=180, cwd=tmp_path)
        return Run(done.returncode, done.stdout, done.stderr, recording)

    return record


def blames(finding, source, mark="CAUSE"):
    return finding["where"]["line"] in marked_lines(source, mark)


def test_kernel_kills_the_largest_but_the_leak_is_blamed(run, limited):
    result = run(*limited, sys.executable, PROGRAM, "innocent_victim", env=PACED)
    finding = result.only_alarm("host-oom/leak")
    holder, leaker = map(int, result.stdout.split())
    assert blames(finding, PROGRAM, "LEAKS")
    assert finding["where"]["pid"] == leaker
    evidence = finding["evidence"]
    assert (evidence["victim_pid"], evidence["killer"], evidence["limit_bytes"]) == (holder, "cgroup", LIMIT)


@pytest.mark.parametrize("way", ["many_workers", "many_workers_at_once"])
def test_too_many_workers_says_how_many_fit(run, limited, way):
    finding = run(*limited, sys.executable, PROGRAM, way, env=PACED).only_alarm("host-oom/too-many-workers")
    assert finding["evidence"]["workers_that_fit"] == 3
    assert blames(finding, PROGRAM, "HOLDS")


def test_one_large_array_is_a_working_set(run, limited):
    result = run(*limited, sys.executable, PROGRAM, "large_array", env=PACED)
    assert blames(result.only_alarm("host-oom/working-set"), PROGRAM, "HOLDS")


def test_neighbour_in_the_same_cgroup_is_named(run, limited):
    holds = "data = b'x' * 240_000_000; print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*limited, sys.executable, "-c", holds], **pipes) as neighbour:
        neighbour.stdout.readline()
        result = run(*limited, sys.executable, PROGRAM, "modest_array", env=PACED)
        neighbour.communicate(b"\n")
    assert result.only_alarm("host-oom/other-process")["where"]["pid"] == neighbour.pid


def test_leak_up_to_the_address_space_limit(run):
    finding = run(sys.executable, PROGRAM, "address_space", env=PACED).only_alarm("host-oom/leak")
    assert blames(finding, PROGRAM, "LEAKS")
    assert finding["evidence"]["limit_bytes"] == 300e6


def test_small_malloc_that_fails_explains_the_fault_after_it(run, compile_c):
    program = compile_c("host/endings/unchecked_malloc.c")
    assert blames(run(program).only_alarm("host-oom/working-set"), ENDINGS / "unchecked_malloc.c")


def test_failed_request_is_blamed_only_if_it_was_fatal(run):
    finding = run(sys.executable, PROGRAM, "absurd_request", env=PACED).only_alarm("host-oom/working-set")
    assert blames(finding, PROGRAM, "HOLDS")
    assert finding["evidence"]["requested_bytes"] == pytest.approx(2**30 * 1e6)
    assert run(sys.executable, PROGRAM, "survived_request", env=PACED).alarms == []


SMALL_SHM = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
SMALL_SHM += ['mount -t tmpfs -o size=16m shm /dev/shm && exec "$@"', "small-shm"]


def test_bus_error_in_a_full_shm(run_under):
    finding = run_under(SMALL_SHM, sys.executable, ENDINGS / "full_shm.py").only_alarm("host-oom/shared-memory")
    assert blames(finding, ENDINGS / "full_shm.py")
    assert finding["evidence"]["limit_bytes"] == 16 << 20


def test_data_loader_in_a_full_shm(run_under):
    result = run_under(SMALL_SHM, needed_python("full"), ENDINGS / "full_shm_loader.py")
    assert result.only_alarm("host-oom/shared-memory")["evidence"]["victim_pid"] > 0


@pytest.mark.alone  # Ray's threshold is on the whole machine's memory
def test_ray_kills_a_bystander(run_under):
    source = ENDINGS / "ray_kills_a_bystander.py"
    result = run_under([ROOT / "tests/offline"], needed_python("full"), source)
    finding = result.only_alarm("host-oom/leak")
    assert blames(finding, source)
    assert finding["evidence"]["killer"] == "ray"
    assert "Ray actor Learner" in result.stderr
