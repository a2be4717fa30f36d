"""gpu-leak and gpu-oom from end to end, on the fake GPU."""

import sys

import pytest
from conftest import PROGRAMS, marked_lines

pytest_plugins = ["fake.fixtures"]

JOBS = PROGRAMS / "gpu_memory" / "jobs.py"
MIB, GIB = 2**20, 2**30


def blamed(done, name, job):
    finding = done.only_alarm(name)
    assert [finding["where"]["line"]] == marked_lines(JOBS, f"# {job}")
    assert f"[{finding['id']}]" in done.stderr
    return finding


def ledger_bytes(finding, group):
    ledger = finding["evidence"]["ledger"]
    assert sum(row["bytes"] for row in ledger["rows"]) == pytest.approx(ledger["total_bytes"])
    return sum(row["bytes"] for row in ledger["rows"] if row["group"] == group)


@pytest.mark.parametrize("nvml", ["", "host-pids", "no-processes"])
def test_streams_are_sized_by_what_nvml_sees(gpu, run, nvml):
    gpu.set(FAKE_NVML=nvml)
    done = run(sys.executable, JOBS, "streams")
    evidence = blamed(done, "gpu-leak/stream", "streams")["evidence"]
    assert evidence["bytes_per_launch"] == pytest.approx(573000, rel=0.15)
    assert any("NVML" in gap["why"] for gap in done.report["not_checked"]) == bool(nvml)


def test_streams_are_counted_without_nvml(gpu, run):
    gpu.set(FAKE_NVML="fail")
    assert blamed(run(sys.executable, JOBS, "streams"), "gpu-leak/stream", "streams")["evidence"]["live_objects"] > 250


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("job", ["tensors", "jax_arrays", "leak_then_save", "leak_then_rest"])
def test_buffers_inside_a_pool(run, job):
    finding = blamed(run(sys.executable, JOBS, job), "gpu-leak/tensor", job)
    assert finding["evidence"]["bytes_per_object"] == pytest.approx(MIB, rel=0.05)


def test_ranks_on_their_own_gpus_share_a_finding(gpu, run):
    gpu.set(FAKE_GPU_COUNT=2)
    assert blamed(run(sys.executable, JOBS, "ranks"), "gpu-leak/tensor", "tensors")["evidence"]["occurrences"] == 2


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    "job", ["bounded_cache", "size_search", "prepare_then_use", "graphs_then_replays", "dropped_graphs"]
)
def test_no_alarm(run, job):
    assert run(sys.executable, JOBS, job).alarms == []


@pytest.mark.usefixtures("gpu")
def test_a_leak_is_blamed_for_another_lines_failure(run):
    blamed(run(sys.executable, JOBS, "leak_until_full"), "gpu-oom/leak", "leak_until_full")


@pytest.mark.usefixtures("gpu")
def test_an_idle_cache(run):
    finding = blamed(run(sys.executable, JOBS, "idle_cache"), "gpu-oom/cache-starved", "idle_cache")
    assert ledger_bytes(finding, "cache") == finding["evidence"]["cached_bytes"] == 12 * GIB
    assert ledger_bytes(finding, "tensors") == GIB


@pytest.mark.parametrize(("nvml", "group"), [("", "other-process"), ("empty-processes", "unattributed")])
def test_a_neighbour_on_the_visible_gpu(gpu, run, nvml, group):
    gpu.set(FAKE_GPU_COUNT=2, FAKE_NVML=nvml)
    gpu.neighbour(12 * 1024, device=1)
    done = run(sys.executable, JOBS, "two_layers", env={"CUDA_VISIBLE_DEVICES": 1})
    finding = blamed(done, "gpu-oom/other-process", "two_layers")
    assert finding["evidence"]["ledger"]["device"] == 1
    assert ledger_bytes(finding, group) >= 12 * GIB


def test_a_context_that_does_not_fit(gpu, run):
    gpu.neighbour(16000)
    gpu.set(FAKE_CUDA_FAIL="cuDevicePrimaryCtxRetain:2")
    blamed(run(sys.executable, JOBS, "no_room_for_a_context"), "gpu-oom/other-process", "no_room_for_a_context")


@pytest.mark.usefixtures("gpu")
def test_an_ignored_failure_explains_the_crash(run):
    blamed(run(sys.executable, JOBS, "ignored_failure"), "gpu-oom/working-set", "ignored_failure")


def test_a_stray_context_is_a_note(gpu, run):
    gpu.set(FAKE_GPU_COUNT=2)
    findings = run(sys.executable, JOBS, "stray_context").report["findings"]
    (note,) = [finding for finding in findings if finding["id"] == "gpu-leak"]
    assert (note["cause"], note["severity"]) == ("context", "note")
    assert [note["where"]["line"]] == marked_lines(JOBS, "# stray_context")


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("job", "name"), [("kept_graphs", "gpu-leak/graph"), ("graphs_until_full", "gpu-oom/leak")])
def test_a_graph_for_every_shape(run, job, name):
    done = run(sys.executable, JOBS, job)
    finding = blamed(done, name, "captured")
    assert "graph_pool_handle" in finding["fix"]
    assert finding["evidence"]["bytes_per_object"] == pytest.approx(320 * MIB, rel=0.05)
    assert "reserved" not in done.stderr


@pytest.mark.usefixtures("gpu")
def test_a_graphs_outputs_count_once(run):
    job = "graphs_with_large_outputs"
    evidence = blamed(run(sys.executable, JOBS, job), "gpu-leak/graph", job)["evidence"]
    assert 6 * GIB < evidence["grown_bytes"] < 10 * GIB


@pytest.mark.usefixtures("gpu")
def test_the_pools_of_live_graphs_are_not_idle(run):
    finding = blamed(run(sys.executable, JOBS, "few_large_graphs"), "gpu-oom/working-set", "few_large_graphs")
    assert "graph_pool_handle" in finding["fix"]
    assert ledger_bytes(finding, "cache") < 8 * MIB


@pytest.mark.usefixtures("gpu")
def test_a_stream_ordered_pool_that_keeps_its_memory_is_no_leak(run):
    done = run(sys.executable, JOBS, "lengthening_inputs")
    assert done.report["findings"] == []
    assert "3.38 GiB" in done.stderr


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("job", ["leak_in_a_full_pool", "kept_imports"])
def test_a_leak_that_nvml_does_not_show(run, job):
    blamed(run(sys.executable, JOBS, job), "gpu-leak/allocation", job)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("how", "cause", "idle"), [("empties", "other-process", 0), ("keeps", "cache-starved", 6)])
def test_a_workers_cache_is_idle_until_it_is_emptied(run, how, cause, idle):
    finding = blamed(run(sys.executable, JOBS, "beside_a_worker", how), f"gpu-oom/{cause}", "beside_a_worker")
    assert finding["evidence"]["cached_bytes"] == idle * GIB


@pytest.mark.usefixtures("gpu")
def test_tensors_that_were_unmapped_and_mapped_again_count_once(run):
    finding = blamed(run(sys.executable, JOBS, "sleeps_and_wakes"), "gpu-oom/working-set", "sleeps_and_wakes")
    sizes = [ledger_bytes(finding, group) for group in ("tensors", "direct", "driver")]
    assert sizes == pytest.approx([2 * GIB, 8 * GIB, 256 * MIB])
