"""The variables that keep memory, read from real processes."""

import re
import sqlite3
import sys
from contextlib import closing

import pytest
from conftest import PROGRAMS, VERSIONS, alarms_of, gpuwhy, needed_python, report_of, unpacked

pytest_plugins = ["fake.fixtures"]

JOBS = PROGRAMS / "holders" / "jobs.py"
MIB, GIB = 2**20, 2**30
# Each path of shapes.py, with its class, its limit and its form.
SHAPES = {
    "in_frame": ("list", None, None),
    "in_thread": ("dict", None, None),
    "replies": ("list", None, None),
    "logger.history['loss']": ("list", None, None),
    "logger.recent": ("collections.deque", 100_000, None),
    "Logger.everything": ("list", None, None),
    "slotted.kept": ("set", None, None),
    "by_token['***']": ("list", None, None),
    "chain": ("__main__.Link", None, None),
    "collect.<locals>.collected": ("list", None, None),
    "generator.<locals>.produced": ("list", None, None),
    "lookup": ("functools._lru_cache_wrapper", 50_000, None),
    "remember.__defaults__[0]": ("list", None, None),
    "waiting.queue": ("collections.deque", 70_000, None),
    "errors": ("list", None, "exceptions"),
}


def query(recording, sql):
    with closing(sqlite3.connect(recording)) as database:
        return database.execute(sql).fetchall()


def leak_of(done):
    (leak,) = [alarm for alarm in done.alarms if alarm["id"] != "gpu-unused"]
    return leak


def paths_of(finding):
    return [holder["path"] for holder in finding["kept_by"]]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_way_of_keeping_an_object(run, version):
    done = run(needed_python(version), PROGRAMS / "holders" / "shapes.py")
    rows = query(done.recording, "SELECT path, classes, max_items, form FROM holder")
    found = {path: (classes.split()[0], limit, form) for path, classes, limit, form in rows}
    assert {path: found.get(path) for path in SHAPES} == SHAPES
    assert not re.search(rb"hf_abc|user \d", done.recording.read_bytes())


@pytest.mark.parametrize(
    ("python", "job", "path", "form", "advice"),
    [
        ("3.12", "leak_beside_a_limit", "everything", None, "remove items from `everything`"),
        ("3.9", "cycles", "<Episode>", "garbage", "weakref"),
        ("3.12", "cycles", "<Episode>", "garbage", "weakref"),
        ("3.15", "cycles", "<Episode>", "garbage", "weakref"),
        ("3.12", "open_files", "logs", None, "close each item of `logs`"),
        ("full", "views", "corners", "views", "`x.copy()` in `corners`"),
        ("full", "tensor_views", "firsts", "views", "clone()` in `firsts`"),
        ("full", "graphs", "losses", "graphs", "no_grad"),
        ("full", "running_total", "total", "graphs", "`total`"),
        ("full", "total_with_a_stale_pointer", "total", "graphs", "`total`"),
        ("full", "hooks", "model.head._forward_hooks", None, "handle.remove()"),
    ],
)
def test_a_leak_names_its_holder_and_the_fix_for_it(run, python, job, path, form, advice):
    leak = leak_of(run(needed_python(python), JOBS, job, env={"OMP_NUM_THREADS": 1}))
    assert [(holder["path"], holder["form"]) for holder in leak["kept_by"]] == [(path, form)]
    assert f"`{path}`" in leak["summary"]
    assert advice in leak["fix"]
    if job == "leak_beside_a_limit":
        assert leak["evidence"]["bytes_per_step"] == pytest.approx(200_000, rel=0.15)


@pytest.mark.parametrize("job", ["filling", "many_filling"])
def test_a_limit_that_fits_is_no_alarm(run, job):
    done = run(sys.executable, JOBS, job)
    assert done.alarms == []
    assert "is still filling: it stops at 1,500 items" in " ".join(done.report["cleared"])


def test_a_limit_that_cannot_fit_gets_one_that_would_in_every_format(run):
    done = run(sys.executable, JOBS, "too_large")
    leak = leak_of(done)
    (holder,) = leak["kept_by"]
    assert (holder["path"], holder["type"], holder["limit"], holder["scope"]["function"]) == (
        "recent",
        "deque",
        10**9,
        "too_large",
    )
    assert holder["bytes"] == pytest.approx(holder["items"] * 400_000, rel=0.02)
    limit = float(done.report["run"]["facts"]["host.limit"])
    assert 0 < leak["evidence"]["limit_that_fits"] * 400_000 < limit
    assert "lower the `maxlen` of `recent`" in leak["fix"]
    assert [part["path"] for part in done.report["host_peak_parts"]] == ["recent"]
    for form in ("text", "markdown", "html"):
        assert re.search(r"(?is)kept by.{0,40}recent", gpuwhy("report", "--format", form, done.recording).stdout)
    assert re.search(r"kept\s+by\s+recent", gpuwhy("compare", done.recording, done.recording).stdout)
    assert paths_of(alarms_of(report_of(done.recording, done.recording))[0]) == ["recent"]


def test_a_native_leak_is_not_blamed_on_a_variable(run):
    leak = leak_of(run(sys.executable, JOBS, "native_leak_beside_a_list"))
    assert leak["kept_by"] == []
    assert "no Python variable was found" in " ".join(leak["notes"])


@pytest.mark.parametrize(
    "job", ["native_leak_beside_a_limit", "items_grow_under_a_limit", "ever_more_limits", "limit_in_one_process"]
)
def test_a_limit_excuses_only_what_it_bounds(run, job):
    assert leak_of(run(sys.executable, JOBS, job))["id"] == "host-leak"


def test_an_attribute_whose_name_is_data_is_not_recorded(run):
    done = run(sys.executable, JOBS, "attribute_named_by_data")
    assert paths_of(leak_of(done))[0].startswith("rows")
    assert not [path for (path,) in query(done.recording, "SELECT path FROM holder") if "example" in path]


@pytest.mark.usefixtures("gpu")
def test_the_holder_on_a_gpu_is_the_one_with_that_lines_tensors(run):
    done = run(sys.executable, JOBS, "on_the_gpu")
    assert paths_of(done.only_alarm("gpu-leak/tensor")) == ["outputs"]
    parts = {part["path"]: part["bytes"] for part in done.report["peaks"][0]["parts"][:2]}
    assert parts == pytest.approx({"weights": 700 * MIB, "outputs": 500 * MIB}, rel=0.05)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("version", ["3.9", "3.12", "3.15"])
def test_a_dying_process_shows_what_no_step_uses(run, version):
    done = run(needed_python(version), JOBS, "unused_checkpoint")
    failure = done.only_alarm("gpu-oom/working-set")
    assert (done.status, paths_of(failure), failure["evidence"]["unused_bytes"]) == (1, ["checkpoint"], GIB)
    assert "`del checkpoint`" in failure["fix"]


def test_an_unused_variable_is_named_however_large_the_gpu(gpu, run):
    gpu.set(FAKE_GPU_MIB=180 * 1024)
    (failure,) = run(sys.executable, JOBS, "small_checkpoint").alarms
    assert (paths_of(failure), failure["evidence"]["unused_bytes"]) == (["checkpoint"], GIB)


@pytest.mark.usefixtures("gpu")
def test_a_variable_whose_tensors_are_in_use_elsewhere_is_not_called_unused(run):
    assert run(sys.executable, JOBS, "shared_checkpoint").only_alarm("gpu-oom/working-set")["kept_by"] == []


def test_a_job_that_gets_over_a_failure_is_not_held(run):
    done = run(sys.executable, JOBS, "survives_failure")
    assert (done.status, done.stdout) == (0, "its own handler\n")
    assert query(done.recording, "SELECT * FROM series WHERE metric = 'heap.reads'") == []


def test_a_signal_after_a_failure_still_reaches_the_jobs_handler(run):
    assert run(sys.executable, JOBS, "signal_after_failure").status == 42


def test_a_notebook_cell_has_its_number_and_its_source(run):
    leak = leak_of(run(sys.executable, PROGRAMS / "holders" / "notebook.py"))
    assert (leak["where"]["file"], leak["where"]["line"], paths_of(leak)) == ("<cell 2>", 2, ["kept"])
    assert leak["where"]["source"].strip() == "kept.append(bytes([1]) * 400_000)"


# These are of format 3, from an H100 with PyTorch 2.11 and CuPy 14.
@pytest.mark.parametrize(
    ("name", "finding", "path", "advice"),
    [
        (
            "lightning_metric_never_reset",
            "gpu-leak/tensor",
            "model.train_precision.target",
            "`model.train_precision.reset()`",
        ),
        ("kept_exceptions_hold_tensors", "gpu-leak/tensor", "failures", "`str(error)`"),
        ("trainer_evaluation_keeps_logits", "gpu-oom/leak", "all_preds.tensors", "eval_accumulation_steps"),
        ("resume_keeps_checkpoint_on_gpu", "gpu-oom/working-set", "checkpoint", "`del checkpoint`"),
        ("graph_per_length", "gpu-oom/leak", "graphs", "graph_pool_handle"),
        ("gpu_cupy_slices_kept", "gpu-leak/pool", "peaks", "`x.copy()`"),
    ],
)
def test_recordings_from_a_gpu(name, finding, path, advice, tmp_path):
    recording = unpacked(f"holders/{name}", tmp_path)
    (alarm,) = alarms_of(report_of(recording))
    assert query(recording, "PRAGMA user_version") == [(3,)]
    assert (f"{alarm['id']}/{alarm['cause']}", paths_of(alarm)[0]) == (finding, path)
    assert advice in alarm["fix"]


def test_the_ledger_of_a_failure_by_name(tmp_path):
    (alarm,) = alarms_of(report_of(unpacked("holders/resume_keeps_checkpoint_on_gpu", tmp_path)))
    parts = {part["path"] or part["group"]: part["bytes"] / GIB for part in alarm["evidence"]["ledger"]["parts"]}
    assert parts == pytest.approx(
        {"activations": 69.5, "gradients": 4.2, "model": 2, "checkpoint['model']": 2}, rel=0.02
    )


def test_the_library_frame_under_a_bare_call(tmp_path):
    (alarm,) = alarms_of(report_of(unpacked("holders/trainer_evaluation_keeps_logits", tmp_path)))
    assert alarm["through"]["function"] == "torch_pad_and_concatenate"
