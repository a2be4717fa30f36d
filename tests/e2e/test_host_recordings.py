"""The host's findings in recordings made on an H100."""

import pytest
from conftest import recorded_alarms


def test_pinned_leak_has_its_line_and_rate(tmp_path):
    (leak,) = recorded_alarms("host/leak_pinned", tmp_path)
    assert (leak["id"], leak["cause"]) == ("host-leak", "pinned")
    assert "cudaMallocHost" in leak["where"]["source"]
    assert leak["evidence"]["bytes_per_second"] == pytest.approx(91769800, rel=0.05)  # as the program measured it


def test_illegal_address_is_blamed_and_not_the_assertion_after_it(tmp_path):
    (crash,) = recorded_alarms("host/crash_illegal_address", tmp_path)
    assert (crash["cause"], crash["evidence"]["code"]) == ("cuda-error", 700)
    assert "cudaDeviceSynchronize" in crash["where"]["source"]


@pytest.mark.parametrize("name", ["leak_context", "leak_graph", "stream_per_launch"])
def test_host_memory_of_leaked_gpu_objects_is_part_of_the_gpu_leak(tmp_path, name):
    (leak,) = [alarm for alarm in recorded_alarms(f"gpu/{name}", tmp_path) if alarm["id"].endswith("-leak")]
    assert leak["id"] == "gpu-leak"
    assert leak["evidence"]["host_bytes_per_second"] > 0


@pytest.mark.parametrize("seconds", range(5, 22, 2))
def test_start_up_is_no_leak_wherever_the_run_is_cut(tmp_path, seconds):
    assert "host-leak" not in [
        alarm["id"] for alarm in recorded_alarms("gpu/healthy_training", tmp_path, "--to", seconds)
    ]
