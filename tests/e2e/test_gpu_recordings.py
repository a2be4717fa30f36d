"""gpu-leak and gpu-oom on recordings from an H100 (driver 580, CUDA 13, PyTorch 2.11, JAX 0.11, CuPy 14).

Most of the programs are in tests/corpus/tuned; they ran under other names, with their lines shifted. The verdicts are
model-labelled, and the figures are those that each program printed of itself. Many shared the GPU with others, so
what the other detectors say of them is not judged here.
"""

import pytest
from conftest import FIXTURES, alarms_of, report_of, unpacked

# The finding, its line and its figures.
FAULTY = {
    "batch_too_large": ("gpu-oom/working-set", 38, {}),
    "cache_starves_extension": (
        "gpu-oom/cache-starved",
        30,
        {"requested_bytes": 17003498700, "cached_bytes": 71802290176},
    ),
    "fragmented": ("gpu-oom/fragmentation", 42, {"requested_bytes": 14077515092, "cached_bytes": 54987891200}),
    "gl_textures": ("gpu-leak/graphics", 41, {}),
    "jax_array_larger_than_device": ("gpu-oom/oversized-request", 35, {"requested_bytes": 360000000000}),
    "jax_kept_arrays": ("gpu-leak/tensor", 26, {"bytes_per_second": 255943280}),
    "kept_outputs": ("gpu-leak/tensor", 29, {"bytes_per_second": 26474303}),
    "leak_array": ("gpu-leak/allocation", 22, {"bytes_per_object": 4194304}),
    "leak_at_the_limit": ("gpu-leak/allocation", 52, {}),
    "leak_best_weights": ("gpu-leak/tensor", 30, {"bytes_per_object": 8392704}),
    "leak_concatenation": ("gpu-leak/tensor", 65, {}),
    "leak_context": ("gpu-leak/context", 42, {}),
    "leak_cublas_handle": ("gpu-leak/allocation", 33, {}),
    "leak_cufft_plan": ("gpu-leak/allocation", 42, {}),
    "leak_cupy": ("gpu-leak/pool", 44, {}),
    "leak_device": ("gpu-leak/allocation", 31, {"bytes_per_launch": 2097152}),
    "leak_event": ("gpu-leak/event", 31, {}),
    "leak_expandable_segments": ("gpu-leak/tensor", 64, {"bytes_per_second": 368340775}),
    "leak_graph": ("gpu-leak/graph", 30, {}),
    "leak_hidden_state": ("gpu-leak/tensor", 21, {}),
    "leak_managed": ("gpu-leak/allocation", 55, {"bytes_per_object": 1048576}),
    "leak_module": ("gpu-leak/module", 52, {}),
    "leak_pitched": ("gpu-leak/allocation", 52, {"bytes_per_launch": 2097152}),
    "leak_retained_graph": ("gpu-leak/tensor", 22, {}),
    "leak_stream_ordered": ("gpu-leak/allocation", 46, {"bytes_per_launch": 1048576}),
    "leak_virtual": ("gpu-leak/allocation", 46, {"bytes_per_object": 2097152}),
    "leak_without_debug_information": ("gpu-leak/allocation", None, {"bytes_per_launch": 2097152}),
    "neighbour_holds_memory": ("gpu-oom/other-process", 16, {}),
    "oom_cublas_handle": ("gpu-oom/cache-starved", 39, {}),
    "oom_ignored": ("gpu-oom/working-set", 17, {}),
    "oom_in_backward": ("gpu-oom/working-set", 22, {}),
    "oom_inside_jax": ("gpu-oom/working-set", 18, {}),
    "oom_jax_starves_pytorch": ("gpu-oom/cache-starved", 15, {"cached_bytes": 63763120128}),
    "oom_leak_evaluation": ("gpu-oom/leak", 16, {}),
    "oom_leak_native": ("gpu-oom/leak", 35, {}),
    "oom_leak_outputs": ("gpu-oom/leak", 54, {}),
    "oom_leak_quick": ("gpu-oom/leak", 26, {}),
    "oom_model_too_large": ("gpu-oom/working-set", 45, {}),
    "overflowed_request": ("gpu-oom/oversized-request", 24, {}),
    "stream_per_launch": ("gpu-leak/stream", 40, {"bytes_per_launch": 572522}),
}
HEALTHY = [
    "batch_size_search",
    "healthy_attention_cache",
    "healthy_best_weights",
    "healthy_buffer_changes_hands",
    "healthy_cache_retry",
    "healthy_cupy_sizes",
    "healthy_device_reset",
    "healthy_evaluation_phases",
    "healthy_fft_plan_cache",
    "healthy_generate",
    "healthy_gradient_accumulation",
    "healthy_growing_sequences",
    "healthy_jax",
    "healthy_jax_buckets",
    "healthy_jax_losses",
    "healthy_jax_rollouts",
    "healthy_recycled_pool",
    "healthy_replay_buffer",
    "healthy_replay_buffer_fills_late",
    "healthy_restarting_workers",
    "healthy_slow_model_load",
    "healthy_stream_pool",
    "healthy_tile_cache",
    "healthy_training",
    "healthy_width_sweep",
    "stream_destroyed",
]


def judge(name, folder):
    """Gives the alarms about GPU memory, having checked that every ledger adds up."""
    report = report_of(unpacked(f"gpu/{name}", folder))
    alarms = [finding for finding in alarms_of(report) if finding["id"] in ("gpu-leak", "gpu-oom")]
    for ledger in [*report["peaks"], *(alarm["evidence"]["ledger"] for alarm in alarms if alarm["id"] == "gpu-oom")]:
        assert sum(row["bytes"] for row in ledger["rows"]) == pytest.approx(ledger["total_bytes"])
    return alarms


@pytest.mark.parametrize("name", FAULTY)
def test_the_fault_is_named(name, tmp_path):
    verdict, line, figures = FAULTY[name]
    (alarm,) = judge(name, tmp_path)
    assert f"{alarm['id']}/{alarm['cause']}" == verdict
    assert alarm["where"]["line"] == line
    assert alarm["fix"]
    assert {key: alarm["evidence"][key] for key in figures} == pytest.approx(figures, rel=0.1)


@pytest.mark.parametrize("name", HEALTHY)
def test_no_alarm(name, tmp_path):
    assert judge(name, tmp_path) == []


def test_the_ledger_of_a_failure_leaves_little_unexplained(tmp_path):
    (alarm,) = judge("cache_starves_extension", tmp_path)
    (rest,) = [row["bytes"] for row in alarm["evidence"]["ledger"]["rows"] if row["group"] == "unattributed"]
    assert rest < 32 * 2**20


def test_a_neighbour_that_fills_the_gpu_is_blamed_and_a_small_leak_is_still_named(tmp_path):
    alarms = judge("leak_beside_a_neighbour", tmp_path)
    assert [(alarm["id"], alarm["cause"]) for alarm in alarms] == [("gpu-oom", "other-process"), ("gpu-leak", "pool")]


def test_a_replaced_worker_is_a_note_however_little_is_seen_of_the_next(tmp_path):
    report = report_of("--to", 8, unpacked("gpu/healthy_restarting_workers", tmp_path))
    assert [(finding["id"], finding["severity"]) for finding in report["findings"]] == [("gpu-leak", "note")]


def test_every_recording_is_judged():
    names = {path.name.split(".")[0] for path in (FIXTURES / "gpu").iterdir()}
    assert names == {*FAULTY, *HEALTHY, "leak_beside_a_neighbour"}
