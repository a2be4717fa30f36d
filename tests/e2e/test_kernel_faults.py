"""The kernel at fault, on the fake driver."""

import sys

import pytest
from conftest import PROGRAMS, marked_lines

pytest_plugins = ["fake.fixtures"]

KERNELS = PROGRAMS / "failures/kernels.py"


def line(mark):
    return marked_lines(KERNELS, mark)[0]


def fault(gpu, run, code, proof="none"):
    gpu.set(FAKE_CUDA_FAIL=f"cuCtxSynchronize:{code}@1")
    return run(sys.executable, KERNELS, proof).only_alarm("crash/cuda-error")


def test_launches_since_the_last_wait_are_only_suspects(gpu, run):
    finding = fault(gpu, run, 700)
    assert finding["where"]["line"] == line("SCALE")
    assert (finding["evidence"]["suspects"], finding["evidence"].get("kernel")) == (2, None)
    assert [(place["label"], place["where"]["line"]) for place in finding["related"]] == [
        ("suspect `scale`", line("SCALE")),
        ("suspect `gather`", line("GATHER")),
        ("the error was reported here", line("REPORTED")),
    ]


@pytest.mark.parametrize("proof, kernel", [("stream", "gather"), ("event", "scale")])
def test_a_wait_clears_only_its_own_stream(gpu, run, proof, kernel):
    finding = fault(gpu, run, 700, proof)
    assert finding["evidence"]["kernel"].startswith(kernel)
    assert finding["where"]["line"] == line(kernel.upper())
    assert [place["where"]["line"] for place in finding["related"]] == [line("REPORTED")]


def test_a_device_assert_names_its_kernel_among_several(gpu, run):
    gpu.set(FAKE_CUDA_ASSERT="/src/index.cu:41: void gather(float *, int)")
    finding = fault(gpu, run, 710)
    assert (finding["evidence"]["assertion"], finding["evidence"]["kernel"]) == ("index < size", "gather")
    assert finding["where"]["line"] == line("GATHER")
    assert "index.cu:41" in str(finding["details"])


@pytest.mark.parametrize("printed", [{}, {"FAKE_CUDA_ASSERT": "/src/common.h:7: int helper(int)"}], ids=["no", "other"])
def test_an_assert_that_names_no_kernel_leaves_the_suspects(gpu, run, printed):
    gpu.set(**printed)
    finding = fault(gpu, run, 710)
    assert (finding["evidence"]["suspects"], finding["where"]["line"]) == (2, line("SCALE"))
