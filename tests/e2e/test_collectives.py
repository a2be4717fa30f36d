"""Ranks that hang in NCCL: on the fake library, and in recordings of PyTorch from an H100."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import FIXTURES, PROGRAMS, ROOT, alarms_of, gpuwhy, marked_lines, report_of, unpacked
from recorded import Recorded
from watching import Watched

pytest_plugins = ["fake.fixtures"]

RANKS_C, RANKS = PROGRAMS / "stalls" / "ranks.c", PROGRAMS / "stalls" / "ranks.py"
HEADER = Path("/usr/local/include/nccl.h")
CASES = [
    ("mismatch", "mismatch", "collective 301: rank 2 calls all-reduce of 1 float32 at ranks.c"),
    ("receive", "receive", "rank 0 has no send to match the receive of 5 float32"),
    ("split", "split", "rank 3 calls all-reduce of 7 float32"),
    ("agree", "waits", "the fault is below the program"),
]


def hung(folder, *commands):
    """Runs each command under a gpuwhy of its own until all have stalled, and gives their recordings."""
    with contextlib.ExitStack() as stack:
        jobs = []
        for number, command in enumerate(commands):
            (folder / str(number)).mkdir()
            jobs.append(stack.enter_context(Watched(folder / str(number), command)))
        for job in jobs:
            job.wait_for("warning[stalled]")
        for job in jobs:
            job.process.terminate()
        return [job.finish().recording for job in jobs]


def only_alarm(*recordings):
    (alarm,) = alarms_of(report_of(*recordings))
    return alarm


def is_at(place, mark):
    return place["where"]["line"] in marked_lines(RANKS_C, f"// {mark}")


@pytest.fixture
def ranks(gpu):
    return gpu.compile(RANKS_C, "-O0", "-l:libnccl.so.2")


def test_ranks_in_one_recording(tmp_path, ranks):
    absent, *recordings = hung(tmp_path, [ranks, "absent"], *([ranks, how] for how, _, _ in CASES))
    for recording, (_, mark, said) in zip(recordings, CASES):
        alarm = only_alarm(recording)
        assert (alarm["cause"], alarm["severity"]) == ("collective", "error")
        assert said in alarm["summary"]
        assert is_at(alarm, mark)
    alarm = only_alarm(absent)
    assert "rank 2 never came to collective 301, which ranks 0-1,3 called" in alarm["summary"]
    assert is_at(alarm, "the rest")
    assert is_at(alarm["related"][0], "absent")
    assert "ranks 0-1,3, main thread: waits for other ranks" in gpuwhy("stacks", absent).stdout


@pytest.mark.parametrize(("how", "mark", "said"), CASES)
def test_a_recording_for_each_rank(tmp_path, ranks, how, mark, said):
    recordings = hung(tmp_path, *([ranks, how, rank] for rank in range(4)))
    alarm = only_alarm(*recordings)
    assert said in alarm["summary"]
    assert is_at(alarm, mark)
    assert alarm["ranks"] == "0-3"
    # One rank alone cannot tell that the others agree with it.
    assert "below the program" not in only_alarm(recordings[0])["summary"]
    assert "below the program" not in only_alarm(*recordings[:2])["summary"]


def test_nccl_that_is_looked_up(tmp_path, gpu):
    alarm = only_alarm(*hung(tmp_path, [sys.executable, RANKS]))
    assert (alarm["evidence"]["collective"], alarm["evidence"]["differing_ranks"]) == (11, "1")
    assert marked_lines(RANKS, "# once more")[0] in [frame["line"] for frame in alarm["stack"]]


def test_results_are_passed_on_and_calls_are_counted(gpu, run):
    done = run(sys.executable, RANKS, "well")
    assert (done.status, done.alarms) == (0, [])
    ends = [end for end in Recorded(done.recording).events("communicator") if end["code"]]
    assert sorted((end["target"], end["bytes"], end["code"]) for end in ends) == [(0, 2, 20), (1, 2, 20)]


def real_job(name, folder):
    names = sorted(path.name.split(".")[0] for path in (FIXTURES / "nccl").glob(f"{name}*"))
    return [unpacked(f"nccl/{node}", folder) for node in names]


@pytest.mark.parametrize(
    ("name", "cause", "source", "said"),
    [
        ("absent", "lock", "queue.Queue().get()", "rank 1 never came to collective 65"),
        ("subgroup", "collective", "group=group", "rank 1 calls all-reduce of 900,008 float32"),
        ("slow_kernel", "collective", "loss.item()", "the fault is below the program"),
        ("transfer", "collective", "loss.backward()", "its last receive of 1 float32"),
    ],
)
def test_real_hang(tmp_path, name, cause, source, said):
    alarm = only_alarm(*real_job(name, tmp_path))
    assert alarm["cause"] == cause
    assert source in alarm["where"]["source"]
    assert said in " ".join([alarm["summary"], *alarm["details"]])


def test_real_ranks_in_step(tmp_path):
    assert not [f for f in report_of(*real_job("in_step", tmp_path))["findings"] if f["id"] == "stalled"]


def test_only_the_program_is_said_to_wait_for_ranks(tmp_path):
    lines = gpuwhy("stacks", *real_job("subgroup", tmp_path)).stdout.splitlines()
    assert [line for line in lines if "in a collective" in line or "does not finish" in line] == [
        "ranks 0-2, main thread: waits for other ranks in a collective"
    ]


def kind_of(parameter):
    if re.search(r"\*|ncclComm_t|cudaStream_t", parameter):
        return "pointer"
    return "id" if re.search(r"ncclUniqueId|nccl_id", parameter) else "size" if "size_t" in parameter else "int"


def signatures(pattern, text):
    found = re.findall(pattern + r"(nccl\w+) *\(([^()]*)\)", text)
    return {name: [kind_of(one) for one in listed.split(",") if one not in ("", "void")] for name, listed in found}


@pytest.mark.skipif(not HEADER.exists(), reason="needs NCCL's header")
def test_the_hooks_take_what_the_header_declares():
    sources = (ROOT / "src/preload/nccl").glob("*.c")
    hooks = signatures(r"\bint hook_", subprocess.check_output(["cc", "-E", f"-I{ROOT}/src", *sources], text=True))
    declared = signatures(r"\nncclResult_t +", HEADER.read_text())
    assert sorted(hooks) == (ROOT / "tests/exports/nccl.txt").read_text().split()
    assert hooks == {name: declared[name] for name in hooks}
