"""The corpus's tuned programs that need a GPU, judged as `make score` judges them but with less patience for stalls."""

import os
import shutil
import sys

import pytest
from conftest import GPUWHY
from corpus.scoring.cases import read_cases
from corpus.scoring.judge import judge
from corpus.scoring.machine import missing_need
from corpus.scoring.runner import Settings, run_case

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
CASES = [
    pytest.param(case, id=case.name, marks=[pytest.mark.alone] if case.runs_alone else [])
    for case in read_cases()
    if case.group == "tuned" and "gpu" in case.needs
]


@pytest.mark.parametrize("case", CASES)
def test_verdict(tmp_path, case):
    if need := missing_need(case, sys.executable):
        pytest.skip(f"needs {need}")
    run = run_case(case, Settings(os.path.abspath(GPUWHY), sys.executable, stall_after=4), tmp_path)
    assert judge(case, run).misses == [], run.stderr
