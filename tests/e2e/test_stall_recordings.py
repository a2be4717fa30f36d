"""`stalled` and `gpu-starved` on recordings, all but `woken_by_its_stop_signal` from an H100."""

import pytest
from conftest import recorded_alarms


@pytest.mark.parametrize(
    ("name", "verdict", "source"),
    [
        ("kernel_spins", "stalled/gpu-wait", "cudaDeviceSynchronize()"),
        ("torch_waits_for_kernel", "stalled/gpu-wait", "loss.item()"),
        ("jax_waits_for_input", "stalled/stdin", "input()"),
        ("waits_for_checkpoint", "stalled/polling", "time.sleep(0.5)"),
        ("slow_loader", "gpu-starved/input-pipeline", "range(60_000)"),
        ("jax_recompiles", "gpu-starved/recompiling", "encode("),
        ("item_in_loop", "gpu-starved/sync", ".item() > 1"),
        ("python_between_launches", "gpu-starved/host-code", "range(400_000)"),
        ("host_loop_between_kernels", "gpu-starved/host-code", "std::sin"),
    ],
)
def test_cause_and_line(tmp_path, name, verdict, source):
    (alarm,) = recorded_alarms(f"stalls/{name}", tmp_path)
    assert f"{alarm['id']}/{alarm['cause']}" == verdict
    assert source in alarm["where"]["source"]


def test_the_kernel_that_hangs_is_named(tmp_path):
    (alarm,) = recorded_alarms("stalls/kernel_spins", tmp_path)
    assert alarm["evidence"]["kernel"] == "wait_for_peer"


def test_a_hang_is_an_error_though_the_stop_signal_woke_the_job_first(tmp_path):
    (alarm,) = recorded_alarms("stalls/woken_by_its_stop_signal", tmp_path)
    assert (alarm["cause"], alarm["severity"]) == ("child", "error")


def test_a_workers_helper_thread_is_not_counted_as_making_input(tmp_path):
    (alarm,) = recorded_alarms("stalls/slow_loader", tmp_path)
    assert [line for line in alarm["details"] if "busy worker" in line] == [
        "95% of its one busy worker's time is at job250.py:40 in __getitem__"
    ]


# The first leaves the GPU 85% idle, and the second waits 10 s for memory.
@pytest.mark.parametrize(
    "name",
    [
        "stalls/small_model_at_full_speed",
        "stalls/healthy_scheduled_evaluation",
        "gpu/oom_inside_jax",
        "gpu/healthy_training",
        "gpu/healthy_jax",
    ],
)
def test_neither_stalled_nor_starved(tmp_path, name):
    assert not [alarm for alarm in recorded_alarms(name, tmp_path) if alarm["id"] in ("stalled", "gpu-starved")]
