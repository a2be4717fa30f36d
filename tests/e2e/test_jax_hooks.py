"""The hooks in JAX's PJRT table, on the fake plugin."""

import pytest
from conftest import marked_lines
from recorded import marked_objects

pytest_plugins = ["fake.fixtures"]

MIB = 2**20
NOT_CHECKED = "not_checked.JAX's buffers and compilations"


def buffers(recorded, source, device=None):
    return {key: value for key, value in recorded.live(source, device).items() if key[0] == "jax-buffer"}


@pytest.mark.parametrize("version, functions", [("0.115", 138), ("0.57", 101), ("0.200", 138)])
def test_live_buffers_add_up_to_the_bytes_in_use(gpu, run_python, version, functions):
    gpu.set(FAKE_PJRT_VERSION=version, FAKE_PJRT_FUNCTIONS=functions)
    recorded, source = run_python("""
        import os, time, fake_jax as jax
        pair, update = jax.Program(100, 20), jax.Program(1000, donate=0)
        weights = jax.device_put(5000)  # jax-buffer 5000
        kept = [pair(weights)[0] for _ in range(40)]  # jax-buffer 4000 x40
        states = [jax.device_put(1000)]
        for _ in range(40):
            states += update(states[-1])  # jax-buffer 1000
        deleted = jax.device_put(7000)
        deleted.delete()
        offloaded = weights.to_pinned_host()
        time.sleep(0.06)
        last = jax.device_put(3)  # jax-buffer 3
        assert jax.bytes_in_use() == 10003
        os._exit(0)
    """)
    assert buffers(recorded, source) == marked_objects(source)
    assert [recorded.last(f"jax.{name}") for name in ("in_use", "executions", "compilations")] == [10003, 80, 2]
    assert recorded.last("jax.limit") == recorded.last("jax.reserved") == 12288 * MIB
    assert recorded.facts()["jax.pjrt_version"] == version


def test_buffers_are_on_their_own_devices(gpu, run_python):
    gpu.set(FAKE_GPU_COUNT=3, CUDA_VISIBLE_DEVICES="2,0")
    recorded, source = run_python("""
        import os, fake_jax as jax
        here = jax.device_put(100)
        there = here.to_device(1)
        output = jax.Program(7)(there)
        os._exit(0)
    """)
    assert [sum(size for _, size in buffers(recorded, source, index).values()) for index in range(3)] == [107, 0, 100]


def test_compilations_are_counted_at_their_line_and_programs_do_not_share_sizes(gpu, run_python):
    gpu.set(FAKE_PJRT_COMPILE_MS=0)
    recorded, source = run_python("""
        import os, fake_jax as jax
        old = jax.Program(9)  # compilation 0
        old()
        for length in range(1, 1101):
            new = jax.Program(*[length] * 64)  # compilation 0 x1100
            outputs = new()  # jax-buffer 70400 x64
        last = old()  # jax-buffer 9
        os._exit(0)
    """)
    live = recorded.live(source)
    assert {key: live[key] for key in live if key[0] not in ("context", "virtual")} == marked_objects(source)
    assert recorded.last("jax.compile_ns") > 0


@pytest.mark.parametrize("failure", ["call", "event", "later"])
def test_a_full_pool_is_reported_once_at_the_execution(gpu, run_python, failure):
    gpu.set(FAKE_GPU_MIB=2048, FAKE_PJRT_FAILURE=failure)
    recorded, source = run_python(
        """
        import fake_jax as jax
        step, kept = jax.Program(500 << 20), []
        while True:
            kept += step()  # CAUSE
            kept[-1].block_until_ready()
        """,
        status=1,
    )
    (event,) = recorded.events("pool-oom")
    assert (event["name"], event["bytes"], event["code"], event["target"]) == ("jax", 500 * MIB, 1500 * MIB, 1536 * MIB)
    assert [recorded.line_of(event["stack"], source)] == marked_lines(source)
    held = "SELECT sum(bytes) FROM holding JOIN site ON site = id WHERE event = ? AND kind = 'jax-buffer'"
    # The outputs of an execution that fails later are among the holdings until then.
    assert recorded.rows(held, event["id"])[0][0] == (2000 if failure == "later" else 1500) * MIB


@pytest.mark.parametrize(
    "variables, is_reported",
    [
        ({"FAKE_PJRT_VERSION": "1.0"}, True),
        ({"FAKE_PJRT_VERSION": "0.40"}, True),
        ({"FAKE_PJRT_PLATFORM": "cpu"}, False),
    ],
)
def test_other_plugins_work_unwatched(gpu, run_python, variables, is_reported):
    gpu.set(**variables)
    recorded, source = run_python("""
        import os, fake_jax as jax
        kept = jax.Program(100)(jax.device_put(5))
        os._exit(0)
    """)
    assert buffers(recorded, source) == {}
    assert (NOT_CHECKED in recorded.facts()) == is_reported
