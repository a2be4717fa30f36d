"""What a recording quotes of the job is true, bounded and free of secrets."""

import gzip
import lzma
import sys

import pytest
from conftest import gpuwhy
from recorded import Recorded

pytest_plugins = ["fake.fixtures"]

GENERATES_THEN_LEAKS = """\
import time, fake_cuda
from fake_torch import Tensor
fake_cuda.start()
for index in range(45000):
    eval(compile("Tensor(512)", {name}, "eval"))
kept = []
for _ in range(600):
    kept.append(Tensor(2**20))
    time.sleep(0.01)
"""


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", ['"<string>"', 'f"<generated {index}>"'])
def test_generated_code_leaves_room_for_a_later_leak(run, tmp_path, name):
    (tmp_path / "job.py").write_text(GENERATES_THEN_LEAKS.format(name=name))
    done = run(sys.executable, "job.py")
    leak = done.only_alarm("gpu-leak/tensor")
    assert leak["where"]["line"] == 8
    assert leak["evidence"]["grown_bytes"] == pytest.approx(600 * 2**20, rel=0.25)
    assert len(Recorded(done.recording).rows("SELECT id FROM frame")) < 2000


def test_a_line_of_an_edited_module_is_marked(run, tmp_path):
    (tmp_path / "waits.py").write_text("import time\ndef wait():\n    time.sleep(1)\n")
    edit = "time.sleep(0.1); open('waits.py', 'w').write('new = 1\\n' * 3)"
    (tmp_path / "job.py").write_text(f"import time, waits\n{edit}\nwaits.wait()\n")
    rows = Recorded(run(sys.executable, "job.py").recording).rows("SELECT file, source FROM frame WHERE line = 3")
    sources = {row["file"].rpartition("/")[2]: row["source"] for row in rows if row["file"]}
    assert sources["job.py"] == "waits.wait()"
    assert "has changed" in sources["waits.py"]


def test_no_secret_is_in_the_file(run, tmp_path):
    (tmp_path / "job.py").write_text("import time\n(lambda **_: time.sleep(1))(auth=('me', r'''HUSH'''), n=1)\n")
    done = run(sys.executable, "job.py", "--pass", "HUSH", "--other_key=HUSH", "db://me:a/HUSH@host")
    assert b"auth=('***'" in done.recording.read_bytes()
    assert b"HUSH" not in done.recording.read_bytes()


@pytest.mark.parametrize(("packer", "command"), [(gzip, "gunzip"), (lzma, "unxz")])
def test_a_compressed_recording_is_named_as_such(run, packer, command):
    recording = run("true").recording
    recording.write_bytes(packer.compress(recording.read_bytes()))
    done = gpuwhy("report", recording)
    assert done.returncode == 2
    assert f"is compressed: unpack it first, with {command}" in done.stderr
