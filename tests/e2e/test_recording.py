"""The recording's promises: readable whatever happens to its writer, and harmless whoever wrote it."""

import os
import re
import resource
import shutil
import signal
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing

import pytest
from conftest import GPUWHY, ROOT, gpuwhy, report_of

GROWS = "import time\nkept = []\nfor _ in range(15): kept.append(bytearray(1 << 20)); time.sleep(0.04)"
PAGE_BYTES = 4096


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "run.gpuwhy"
    assert gpuwhy("run", "-o", path, "--label", "kept", "--", sys.executable, "-c", GROWS).returncode == 0
    return path


@pytest.fixture
def recording(original, tmp_path):
    return tmp_path / shutil.copy(original, tmp_path)


def change(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(sql)


def refusal_of(path):
    done = gpuwhy("report", path)
    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1 and path.name in done.stderr and "\x1b" not in done.stderr
    return done.stderr


def test_what_is_no_recording_is_named(tmp_path):
    path = tmp_path / "file.gpuwhy"
    assert "No such file" in refusal_of(path)
    path.touch()
    assert "is empty" in refusal_of(path)
    change(path, "CREATE TABLE other (x)")
    assert "another program's SQLite database" in refusal_of(path)
    path.write_text("epoch 1: loss 0.3\n")
    assert "not a gpuwhy recording" in refusal_of(path)
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in refusal_of(tmp_path / "pipe")


@pytest.mark.parametrize("keep", [10, 99, 100, PAGE_BYTES, 5 * PAGE_BYTES + 7, -PAGE_BYTES, -1])
def test_truncated(recording, keep):
    recording.write_bytes(recording.read_bytes()[:keep])
    assert "is truncated" in refusal_of(recording)


def test_oversized(recording):
    os.truncate(recording, 2 << 30)
    assert "too large" in refusal_of(recording)


ENDLESS = "WITH RECURSIVE n(seconds) AS (SELECT 1 UNION ALL SELECT seconds + 1 FROM n) SELECT seconds FROM n"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("PRAGMA user_version = 4", "newer gpuwhy"),
        ("PRAGMA user_version = 0", "format version"),
        ("PRAGMA journal_mode = WAL", "write-ahead log"),
        ("DROP TABLE site", "no such table"),
        (f"DROP TABLE clock; CREATE VIEW clock AS {ENDLESS}", "damaged"),
        ("DROP TABLE clock; CREATE VIRTUAL TABLE clock USING fts4(seconds)", "damaged"),
        ("DROP TABLE clock; CREATE TABLE clock (x, seconds AS (length(zeroblob(x))))", "computed column"),
        ("INSERT INTO clock VALUES (1)", "more rows than the limit"),
        ("UPDATE process SET name = zeroblob(2000000)", "too big"),
    ],
)
def test_a_foreign_schema_is_refused(recording, sql, cause):
    change(recording, sql)
    assert cause in refusal_of(recording)
    assert os.listdir(recording.parent) == [recording.name]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE process SET parent = id, started = 'soon', ended = -9e999, pid = 1e30, name = NULL, command = x'ff00'",
        "UPDATE site SET process = 99 WHERE id % 2; UPDATE site SET stack = -1, device = 1e9",
        "UPDATE packed_stack SET frames = '[7,99999,' || frames; UPDATE frame SET line = -5, file = NULL",
        "UPDATE new_sample SET time = -time, value = 9e999 * (rowid % 2), low = 'x', high = -1",
        "UPDATE new_sample SET value = 1e19 * (rowid % 3 - 1), time = time * 1e8; UPDATE clock SET seconds = 9e8",
        "UPDATE fact SET value = char(27) || '[2J'; UPDATE process SET name = char(27) || ']0;title' || char(7)",
        "DELETE FROM process; DELETE FROM clock",
        "CREATE INDEX mine ON new_sample (value DESC); CREATE TABLE notes (text)",
    ],
)
def test_odd_contents_are_survived(recording, sql):
    change(recording, sql)
    before = recording.read_bytes()
    done = gpuwhy("report", recording)
    assert done.returncode == 0, done.stderr
    assert "\x1b" not in done.stdout
    assert report_of(recording)["schema"] == 1
    assert recording.read_bytes() == before


DIES_IN_MID_COMMIT = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript('''PRAGMA cache_size = 1; BEGIN; DELETE FROM fact;
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
    INSERT INTO new_sample (time) SELECT i FROM n''')
os._exit(0)
"""


def leave_hot_journal(recording):
    subprocess.run([sys.executable, "-c", DIES_IN_MID_COMMIT, recording], check=True)
    return recording.with_name(recording.name + "-journal")


def test_half_a_commit_is_undone_without_touching_the_folder(recording, tmp_path_factory):
    journal = leave_hot_journal(recording)
    before = recording.read_bytes(), journal.read_bytes()
    scratch = tmp_path_factory.mktemp("scratch")
    recording.parent.chmod(0o500)
    done = gpuwhy("report", "--format", "json", recording, env=os.environ | {"TMPDIR": str(scratch)})
    recording.parent.chmod(0o700)
    assert '"label": "kept"' in done.stdout, done.stderr
    assert (recording.read_bytes(), journal.read_bytes()) == before
    assert not os.listdir(scratch)


def test_a_journal_that_names_another_file_is_refused(recording):
    journal, other = leave_hot_journal(recording), recording.with_name("notes.txt")
    other.write_text("mine")
    name, contents = bytes(other), journal.read_bytes()
    journal.write_bytes(contents + b"\0\4\0\1" + name + struct.pack(">II", len(name), sum(name)) + contents[:8])
    assert "not a journal that gpuwhy wrote" in refusal_of(recording)
    assert other.read_text() == "mine"


def test_force_does_not_inherit_the_old_journal(recording):
    leave_hot_journal(recording)
    assert gpuwhy("run", "-o", recording, "--force", "--label", "new", "--", "true").returncode == 0
    assert report_of(recording)["run"]["label"] == "new"
    assert os.listdir(recording.parent) == [recording.name]


def test_readable_while_it_runs_and_after_gpuwhy_is_killed(tmp_path):
    path = tmp_path / "run.gpuwhy"
    with subprocess.Popen([GPUWHY, "run", "-o", path, "--", "cat"], stdin=subprocess.PIPE) as supervisor:
        seen, give_up = 0, time.monotonic() + 60
        while seen < 1.5 and time.monotonic() < give_up:
            time.sleep(0.2)
            seen = report_of(path)["run"]["seconds"] if path.exists() and path.stat().st_size > PAGE_BYTES else 0
        supervisor.send_signal(signal.SIGKILL)
    run = report_of(path)["run"]
    assert run["seconds"] >= seen >= 1.5
    assert not run["finished"]


FILLS_THE_DISK = """
mount -t tmpfs -o size=1m none disk || exit 99
"$0" run -o disk/run.gpuwhy -- sh -c '
    until "$0" report --format json disk/run.gpuwhy | grep -q run.command; do sleep 0.2; done
    cat /dev/zero >disk/filler 2>/dev/null; sleep 2; echo unharmed; exit 7' "$0"
echo "status $?"
cat /dev/zero >>disk/filler 2>/dev/null
"$0" run -o disk/late.gpuwhy -- echo started
echo "status $?"
rm disk/filler; cp disk/* .
"""


def test_a_full_disk(tmp_path):
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", FILLS_THE_DISK, GPUWHY]
    done = subprocess.run(private, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    if done.returncode == 99 or done.stderr.startswith("unshare:"):
        pytest.skip("cannot mount a small file system")
    assert done.stdout == "unharmed\nstatus 7\nstatus 125\n"
    assert done.stderr.count("No space left on device") == 2
    assert sorted(os.listdir(tmp_path)) == ["disk", "run.gpuwhy"]
    assert report_of(tmp_path / "run.gpuwhy")["run"]["seconds"] > 0


def test_a_low_limit_on_file_size_is_refused_before_the_job(run):
    done = run("echo", "started", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert (done.status, done.stdout) == (125, "")
    assert "ulimit -f" in done.stderr and not done.recording.exists()


def test_a_file_system_without_locks(run, compile_c):
    refusing = {"LD_PRELOAD": str(compile_c("store/no_locks.c", "-shared", "-fPIC"))}
    done = run("sleep", "0.5", env=refusing)
    assert done.status == 0 and "cannot write" not in done.stderr
    assert '"finished": true' in gpuwhy("report", "--format", "json", done.recording, env=os.environ | refusing).stdout
    plain = [sys.executable, "-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('SELECT * FROM clock')"]
    assert subprocess.run([*plain, done.recording], env=refusing, capture_output=True, check=False).returncode == 1


def test_the_manual_is_true(original):
    manual = (ROOT / "docs" / "recording.md").read_text()
    with closing(sqlite3.connect(original)) as database:
        queries = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
        assert queries and all(database.execute(query).fetchall() for query in queries)
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type != 'index'").fetchall():
            (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{table}` |"))
            assert all(f"`{column[1]}`" in row for column in database.execute(f"PRAGMA table_info({table})")), table
    headers = "".join(path.read_text() for path in (ROOT / "src" / "schema").glob("names*.h"))
    names = re.findall(r"`([a-z][\w.-]+?)[A-Z]*`", manual.partition("### Metrics")[2].replace("`cuInit`", ""))
    assert len(names) > 100 and [name for name in names if f'"{name}"' not in headers] == []
