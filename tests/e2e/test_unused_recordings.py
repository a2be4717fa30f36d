"""gpu-unused on recordings from an H100 that other jobs were keeping busy."""

import pytest
from altered import cut
from conftest import alarms_of, recorded_alarms, report_of, unpacked


@pytest.mark.parametrize(
    "name, cause, source",
    [
        ("trainer_on_cpu", "never-launched", "model(batch).sum().backward()"),
        ("unused_after_test_launch", "never-launched", "model(torch.randn(512, 1024))"),
        ("devices_hidden", "devices-hidden", "torch.cuda.is_available()"),
        ("unused_hidden_from_runtime", "devices-hidden", "cuda"),
        ("unused_missing_library", "missing-library", "extension.so"),
        ("wrong_architecture", "no-kernel-image", "count_points"),
    ],
)
def test_cause_and_line(tmp_path, name, cause, source):
    (alarm,) = recorded_alarms(f"unused/{name}", tmp_path)
    assert (alarm["id"], alarm["cause"]) == ("gpu-unused", cause)
    assert source in alarm["where"]["source"]


def test_the_memory_in_use_is_said_to_be_the_neighbours(tmp_path):
    (alarm,) = recorded_alarms("unused/trainer_on_cpu", tmp_path)
    assert any("not this job's" in note and "hold_gpu_memory.py" in note for note in alarm["notes"])


def test_importing_a_framework_is_no_alarm(tmp_path):
    assert report_of(unpacked("unused/healthy_import_only", tmp_path))["findings"] == []


def test_preparing_data_after_nccl_has_started_is_no_alarm(tmp_path):
    """NCCL finds one of its kernels missing at 9 s, and the job launches nothing for 15 s more."""
    recording = unpacked("unused/data_prepared_after_nccl", tmp_path)
    cut(recording, 22)
    assert alarms_of(report_of(recording)) == []
