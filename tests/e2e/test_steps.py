"""The job's loops are counted, and growth is judged against them."""

import sys

import pytest
from conftest import PROGRAMS, VERSIONS, marked_lines, needed_python

pytest_plugins = ["fake.fixtures"]

LOOPS, TRAIN = PROGRAMS / "steps" / "loops.py", PROGRAMS / "steps" / "train.py"
MIB = 2**20
ITERATED = {"counted": 300, "numbered": 290, "listed": 280, "broken": 401, "endless": 451}


def counts(done):
    return {loop["where"]["line"]: loop["count"] for loop in done.report["steps"]}


def expected(source, **by_mark):
    lines = {marked_lines(source, f"# {mark}")[0]: count for mark, count in by_mark.items()}
    return pytest.approx(lines, rel=0.02)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("job", "loops"),
    [
        ("plain", {"plain": 313}),
        ("epochs", {"epochs": 316, "rounds": 4}),
        ("stages", {"first": 271, "second": 131}),
        ("jax", {"jax": 241}),
        ("explores", {"explores": 1201}),
        ("rollouts", {"updates": 5, "collects": 300, "learns": 200}),
    ],
)
def test_each_loop_has_its_line_and_count(run, job, loops):
    done = run(sys.executable, LOOPS, job)
    assert counts(done) == expected(LOOPS, **loops)
    assert f"of the loop at loops.py:{done.report['steps'][0]['where']['line']}" in done.stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_a_loop_that_calls_no_framework_is_counted_by_its_iterator(run, version):
    source = PROGRAMS / "steps" / "iterators.py"
    found = counts(run(needed_python(version), source))
    by_mark = {mark: found.get(*marked_lines(source, f"# {mark}")) for mark in ITERATED}
    assert by_mark == pytest.approx(ITERATED, rel=0.15)
    assert [by_mark["counted"], by_mark["numbered"], by_mark["listed"]] == [300, 290, 280]


def test_an_optimizer_called_from_the_loop_that_adds_up_gradients_makes_one_step(run):
    source = PROGRAMS / "steps" / "accumulates.py"
    main = run(needed_python("full"), source).report["steps"][0]
    assert ([main["where"]["line"]], main["count"]) == (marked_lines(source, "# steps"), pytest.approx(150, abs=2))


def test_a_native_loop_is_counted_by_its_launches(gpu, run):
    (loop,) = run(gpu.compile("steps/launches.c")).report["steps"]
    assert loop["where"]["file"].endswith("launches.c")
    assert loop["count"] == pytest.approx(400, rel=0.02)
    assert loop["seconds"] >= 0.004


def test_training_comes_before_evaluation_with_real_pytorch(run):
    done = run(needed_python("full"), TRAIN)
    assert counts(done) == expected(TRAIN, training=360, evaluation=900)
    assert done.report["steps"][0]["count"] == pytest.approx(360, rel=0.02)


def test_a_job_without_a_loop_says_what_it_is_judged_against(run):
    done = run("sleep", "5")
    assert done.report["steps"] == []
    assert "no loop was found, so growth is judged against seconds" in done.stderr


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("job", "bytes_per_step"),
    [("slows_as_it_leaks", 3 * MIB), ("leaks_once_an_epoch", MIB), ("leaks_then_evaluates", MIB)],
)
def test_a_leak_is_sized_by_the_step(run, job, bytes_per_step):
    leak = run(sys.executable, LOOPS, job).only_alarm("gpu-leak/tensor")
    assert [leak["where"]["line"]] == marked_lines(LOOPS, f"# {job}")
    assert leak["evidence"]["bytes_per_step"] == pytest.approx(bytes_per_step, rel=0.15)
    assert leak["evidence"]["steps_to_full"] == pytest.approx(15 * 1024 * MIB / bytes_per_step, rel=0.2)


def test_a_stage_that_loads_much_hides_no_smaller_leak_after_it(run):
    source = PROGRAMS / "steps" / "loads_then_leaks.py"
    leak = run(sys.executable, source).only_alarm("host-leak/python-objects")
    assert [leak["where"]["line"]] == marked_lines(source)
    assert leak["evidence"]["bytes_per_step"] == pytest.approx(MIB / 4, rel=0.15)
