"""Each export is opened with its real reader. Perfetto's needs a browser, so its test is in test_browser.py."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import made_up
import numpy
import pandas
import pytest
from conftest import gpuwhy
from made_up import GIB, MIB


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    return made_up.training(tmp_path_factory.mktemp("export") / "leak.gpuwhy")


def export(name, path, recording):
    done = gpuwhy("export", "--format", name, "-o", path, recording)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    return path


def pprof(profile, *options):
    if not shutil.which("go"):
        pytest.skip("pprof comes with Go, which `make test` installs")
    done = subprocess.run(["go", "tool", "pprof", *options, profile], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_pandas_reads_every_sample(tmp_path, leak):
    table = pandas.read_csv(export("csv", tmp_path / "run.csv", leak))
    with closing(sqlite3.connect(leak)) as database:
        assert len(table) == database.execute("SELECT count(*) FROM sample").fetchone()[0]
    kept = table[(table.metric == "site.bytes") & (table.place == "train.py:41 in step")]
    assert numpy.polyfit(kept.time, kept.value, 1)[0] == pytest.approx(8 * MIB)
    assert {*zip(kept.pid, kept.process, kept.device, kept.kind)} == {(4121, "train.py", 0, "allocation")}
    assert numpy.allclose(kept.unix_time - made_up.STARTED, kept.time, atol=0.001)


def test_pprof_ranks_lines_by_live_bytes(tmp_path, leak):
    top = pprof(export("pprof", tmp_path / "run.pb.gz", leak), "-top", "-lines", "-unit=B")
    assert "Type: gpu" in top
    lines = re.findall(r"^ *(\d+)B .* (\w+ /work/train.py:\d+)$", top, re.MULTILINE)
    assert lines == [
        (str(256 * MIB), "load /work/train.py:11"),
        (str(4 * MIB + int(8 * MIB * 29.9)), "step /work/train.py:41"),
    ]


def test_numpy_reads_the_smonitor_array(tmp_path, leak):
    (file,) = export("smonitor", tmp_path / "arrays", leak).iterdir()
    array = numpy.load(file)
    assert (file.name, array.dtype, array.shape) == ("smonitor-4121-gpu0.npy", numpy.uint64, (300, 8))
    assert array[0].tolist() == [
        made_up.STARTED * 10**6,
        0,
        16 * GIB - 1028 * MIB,
        16 * GIB,
        1028 * MIB,
        4121,
        772 * MIB,
        1,
    ]
    assert numpy.polyfit((array[:, 0] - array[0, 0]) / 1e6, array[:, 6].astype(float), 1)[0] == pytest.approx(8 * MIB)
    assert export("smonitor", tmp_path / "one.npy", leak).read_bytes() == file.read_bytes()


def test_smonitor_writes_a_file_per_process_and_device_or_none(tmp_path):
    run = made_up.MadeUp(tmp_path / "run.gpuwhy", 3)
    first, second, stranger = run.process("a", 10), run.process("b", 11), run.process("c", 12, in_job=0)
    for device, users in enumerate([[first, second, stranger], [second]]):
        run.add("device", id=device, uuid=f"GPU-{device}", name="Made-up GPU", total_bytes=GIB, compute_capability=90)
        run.series("gpu.used", lambda _: 9 * MIB, device=device)
        for process in users:
            run.series("gpu.process_bytes", lambda _: MIB, process, device)
    recording = run.close()
    arrays = {
        file.name: numpy.load(file)[0, [1, 5, 7]].tolist()
        for file in export("smonitor", tmp_path / "all", recording).iterdir()
    }
    assert arrays == {
        "smonitor-10-gpu0.npy": [0, 10, 3],
        "smonitor-11-gpu0.npy": [0, 11, 3],
        "smonitor-11-gpu1.npy": [1, 11, 1],
    }
    obstacle = tmp_path / "none" / "smonitor-11-gpu1.npy"
    obstacle.mkdir(parents=True)
    assert gpuwhy("export", "--format", "smonitor", "-o", obstacle.parent, recording).returncode == 2
    assert [*obstacle.parent.iterdir()] == [obstacle]


def test_hostile_text_stays_text(tmp_path):
    recording = made_up.hostile(tmp_path / "hostile.gpuwhy")
    table = pandas.read_csv(export("csv", tmp_path / "run.csv", recording))
    assert set(table.process.dropna()) == {f"'{made_up.HOSTILE_SHOWN}!"}
    assert not any(place.startswith("=") for place in table.place.dropna())
    assert made_up.HOSTILE_SHOWN in pprof(export("pprof", tmp_path / "run.pb.gz", recording), "-raw")


def test_an_empty_recording(tmp_path):
    recording = made_up.empty(tmp_path / "empty.gpuwhy")
    assert pandas.read_csv(export("csv", tmp_path / "run.csv", recording)).shape == (0, 12)
    assert "host/bytes" in pprof(export("pprof", tmp_path / "run.pb.gz", recording), "-raw")
    done = gpuwhy("export", "--format", "smonitor", "-o", tmp_path / "arrays", recording)
    assert done.returncode == 2 and "no GPU memory figures" in done.stderr and not (tmp_path / "arrays").exists()
