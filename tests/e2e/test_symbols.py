"""The blamed frame of one C++ program, built in the ways that people build."""

import shutil
import subprocess

import pytest
from conftest import PROGRAMS, ROOT, marked_lines

pytest_plugins = ["fake.fixtures"]
SOURCE = PROGRAMS / "env" / "frames.cc"


@pytest.fixture
def finding_of(gpu, run):
    return lambda program: run(program, env={"CUDA_VISIBLE_DEVICES": ""}).only_alarm("gpu-unused/devices-hidden")


def check_lines(found):
    lines = [frame["line"] for frame in found["stack"] if frame["file"] == str(SOURCE)]
    assert lines[:2] == marked_lines(SOURCE, "INNER") + marked_lines(SOURCE, "OUTER")
    assert (found["where"]["function"], found["where"]["line"]) == ("sim::Device::start", lines[0])


@pytest.mark.parametrize("flags", ["-O0", "-O2 -gdwarf-4 -no-pie", "-O2 -gz -flto", "-O2 -gsplit-dwarf"])
def test_lines_through_inlining_and_lambdas(gpu, finding_of, flags):
    check_lines(finding_of(gpu.compile("env/frames.cc", *flags.split())))


@pytest.mark.skipif(not shutil.which("clang++"), reason="clang is not installed")
def test_clang_which_writes_no_address_table(gpu, finding_of, tmp_path):
    flags = ["-g", "-O1", f"-I{ROOT}/tests/fake", f"-L{gpu.libraries}", "-l:libcuda.so.1"]
    subprocess.run(["clang++", SOURCE, "-o", tmp_path / "program", *flags], check=True)
    check_lines(finding_of(tmp_path / "program"))


def test_separate_then_missing_debug_information(gpu, finding_of):
    program = gpu.compile("env/frames.cc", "-O0")
    separate = program.with_suffix(".debug")
    subprocess.run(["objcopy", "--only-keep-debug", program, separate], check=True)
    subprocess.run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={separate}", program], check=True)
    check_lines(finding_of(program))

    separate.unlink()
    where = finding_of(program)["where"]
    assert (where["function"], where["file"]) == ("main::{lambda()#1}::operator()", None)

    subprocess.run(["strip", program], check=True)
    where = finding_of(program)["where"]
    assert (where["function"], where["module"]) == (None, str(program))
