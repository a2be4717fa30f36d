"""One recording per task, and one verdict for the job."""

import os
import pty
import re
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest
from conftest import GPUWHY, alarms_of, gpuwhy, report_of

LAUNCHERS = ("SLURM_", "OMPI_", "PMI", "RAY_", "TORCHELASTIC_", "RANK", "WORLD_SIZE")
PLAIN = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHERS)}


def srun(rank, size):
    return PLAIN | {"SLURM_JOB_ID": "42", "SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(size)}


def record_rank(folder, rank, size, *command):
    return gpuwhy("run", "-o", folder / "rank%r.gpuwhy", "--", *command, env=srun(rank, size))


def test_fields_in_the_name(tmp_path):
    environment = srun(3, 4) | {"STAGE": "eval"}
    done = gpuwhy(
        "run", "-o", "%h-%j-%r-%q{STAGE}-%%-%p", "--", "sh", "-c", "echo $PPID", env=environment, cwd=tmp_path
    )
    (path,) = tmp_path.iterdir()
    assert path.name == f"{socket.gethostname()}-42-3-eval-%-{done.stdout.strip()}"
    facts = report_of(path)["run"]["facts"]
    assert [facts[f"run.{key}"] for key in ("rank", "world_size", "job_id", "launcher")] == ["3", "4", "42", "slurm"]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("%r", "rank"),
        ("%j", "job id"),
        ("%q{UNSET}", "not set"),
        ("%q{A", "needs a name"),
        ("%x", "%x"),
        ("a%", "field"),
    ],
)
def test_a_bad_name_is_refused_before_the_job(tmp_path, pattern, cause):
    done = gpuwhy("run", "-o", pattern, "--", "echo", "started", env=PLAIN, cwd=tmp_path)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (125, "", [])
    assert cause in done.stderr


def test_default_names_do_not_collide(tmp_path):
    tasks = [subprocess.Popen([GPUWHY, "run", "-q", "--", "true"], cwd=tmp_path, env=srun(1, 2)) for _ in range(8)]
    assert [task.wait() for task in tasks] == [0] * 8
    assert len(list(tmp_path.glob("*-rank1-*.gpuwhy"))) == 8


def test_a_launcher_inside_the_job_gives_its_workers_their_ranks(run):
    worker = "TORCHELASTIC_RUN_ID=id WORLD_SIZE=2 RANK=$rank sh -c 'sleep 1; true'"
    done = run("sh", "-c", f"for rank in 0 1; do {worker} & done; wait", env=srun(0, 1))
    with closing(sqlite3.connect(done.recording)) as database:
        ranked = "SELECT name, value FROM fact JOIN process ON id = process WHERE key = 'run.rank' ORDER BY name"
        assert database.execute(ranked).fetchall() == [("rank 0", "0"), ("rank 1", "1")]


def test_the_rank_that_differs_is_named_among_damaged_and_missing_ones(tmp_path):
    for rank in 0, 1, 3:
        record_rank(tmp_path, rank, 6, "sleep", "0.2")
    record_rank(tmp_path, 2, 6, "sh", "-c", "ulimit -c 0; sleep 0.2; kill -SEGV $$")
    (tmp_path / "rank4.gpuwhy").write_bytes((tmp_path / "rank0.gpuwhy").read_bytes()[:5000])
    (tmp_path / "job.log").write_text("not a recording")
    report = report_of(tmp_path)
    assert report == report_of(*sorted(tmp_path.glob("*.gpuwhy")), tmp_path / "rank0.gpuwhy")
    (alarm,) = alarms_of(report)
    assert (alarm["id"], alarm["ranks"], alarm["hosts"]) == ("crash", "2", socket.gethostname())
    gaps = {gap["what"]: gap["why"] for gap in report["not_checked"]}
    assert "ranks 4-5" in gaps
    assert "truncated" in gaps[str(tmp_path / "rank4.gpuwhy")]


def test_nothing_readable_is_an_error(tmp_path):
    for expected in "holds no recordings", "is empty", "none of the 2 recordings":
        done = gpuwhy("report", tmp_path)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
        assert expected in done.stderr
        (tmp_path / f"{len(expected)}.gpuwhy").touch()


def test_progress_shows_on_a_terminal_alone(tmp_path):
    record_rank(tmp_path, 0, 2, "true")
    slow = shutil.copy(tmp_path / "rank0.gpuwhy", tmp_path / "slow.gpuwhy")
    assert gpuwhy("report", tmp_path).stderr == ""
    screen, terminal = pty.openpty()
    with closing(sqlite3.connect(slow, isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        command = [GPUWHY, "report", tmp_path]
        report = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=PLAIN | {"TERM": "xterm"})
        with suppress(subprocess.TimeoutExpired):
            report.wait(1.5)
    assert report.wait() == 0
    os.write(terminal, b".")
    assert re.search(rb"\[#+\] 2 of 2 recordings\r\x1b\[K", os.read(screen, 4096))
