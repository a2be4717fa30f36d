"""crash on real programs, and endings that are no crash."""

import sys

import pytest
from conftest import PROGRAMS, marked_lines

pytest_plugins = ["fake.fixtures"]

ENDINGS = PROGRAMS / "host/endings"


@pytest.mark.parametrize("flags", [[], ["-O2"], ["-g0", "-s"]], ids=["plain", "optimised", "stripped"])
def test_failed_assertion_has_its_line(run, compile_c, flags):
    finding = run(compile_c("host/endings/assertion.c", *flags)).only_alarm("crash/assert")
    assert finding["where"]["file"].endswith("assertion.c")
    assert finding["where"]["line"] in marked_lines(ENDINGS / "assertion.c")
    assert (finding["severity"], finding["evidence"]["assertion"]) == ("error", "count > 5")


def test_uncaught_exception_has_the_line_that_threw(run, compile_c):
    finding = run(compile_c("host/endings/uncaught.cc")).only_alarm("crash/signal")
    assert finding["evidence"]["signal"] == "SIGABRT"
    assert finding["where"]["line"] in marked_lines(ENDINGS / "uncaught.cc")


def test_first_death_is_reported_and_no_sampled_line_is_blamed(run):
    result = run(sys.executable, ENDINGS / "first_death.py")
    finding = result.only_alarm("crash/signal")
    assert finding["evidence"]["signal"] == "SIGSEGV"
    assert finding["where"]["pid"] == int(result.stdout)
    assert not finding["where"].get("line")


def test_faulthandler_gives_the_line_of_a_fault(run):
    finding = run(sys.executable, ENDINGS / "first_death.py", env={"PYTHONFAULTHANDLER": 1}).only_alarm("crash/signal")
    assert finding["where"]["line"] in marked_lines(ENDINGS / "first_death.py")


def test_worker_is_not_excused_by_the_signal_that_its_pool_sends_afterwards(run):
    program = """
import concurrent.futures, ctypes
with concurrent.futures.ProcessPoolExecutor(2) as pool:
    pool.submit(ctypes.string_at, 8).result()
"""
    assert run(sys.executable, "-c", program).only_alarm("crash/signal")["evidence"]["signal"] == "SIGSEGV"


def test_first_fatal_cuda_error_on_the_fake_gpu(gpu, run):
    gpu.set(FAKE_CUDA_FAIL="cuCtxSynchronize:700@3")
    finding = run(sys.executable, ENDINGS / "illegal_address.py").only_alarm("crash/cuda-error")
    assert finding["evidence"]["error"] == "CUDA_ERROR_ILLEGAL_ADDRESS"
    assert finding["where"]["line"] in marked_lines(ENDINGS / "illegal_address.py")


def test_sigkill_alone_is_not_taken_for_lack_of_memory(run):
    assert run("sh", "-c", "kill -KILL $$").only_alarm("crash/signal")["evidence"]["signal"] == "SIGKILL"


def test_fault_that_the_job_survives_is_a_warning(run):
    result = run("sh", "-c", '"$0" -c "import ctypes; ctypes.string_at(8)"; true', sys.executable)
    assert result.only_alarm("crash/signal")["severity"] == "warning"


@pytest.mark.parametrize(
    "script",
    [
        "exit 3",
        f"{sys.executable} -c 'raise SystemExit(2)'",
        "sleep 30 & sleep 0.2; kill -KILL $!; wait; exit 1",
        "sleep 30 & sleep 0.2; kill -ABRT $!; wait",
        "sh -c 'kill -ABRT $$'; true",
        "yes | head -1",
        "kill -TERM $$",
    ],
    ids=["status", "system-exit", "launcher-kills", "launcher-aborts", "death-test", "broken-pipe", "terminated"],
)
def test_ordinary_ending_is_no_crash(run, script):
    assert run("sh", "-c", script).alarms == []
