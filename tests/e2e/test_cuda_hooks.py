"""The driver's and PyTorch's hooks, on the fake GPU: what is live at each line when a real program ends."""

import pytest
from conftest import PROGRAMS, marked_lines
from recorded import Recorded, marked_objects

pytest_plugins = ["fake.fixtures"]

MIB = 2**20


@pytest.mark.parametrize("route", ["linked", "dlsym", "default", "address", "address-11"])
def test_every_kind_is_seen_by_every_route(gpu, run, route):
    source = PROGRAMS / "hooks/cuda_routes.c"
    done = run(gpu.compile(source, *["-DLINKED"] * (route == "linked")), route)
    assert (done.status, done.stdout) == (0, "done\n"), done.stderr
    recorded = Recorded(done.recording)
    assert {key: value for key, value in recorded.live(source).items() if key[1]} == marked_objects(source)
    assert (recorded.last("gpu.launches"), recorded.last("gpu.waits")) == (6, 2)


def test_ctypes_calls_are_charged_to_python_lines(gpu, run_python):
    recorded, source = run_python("""
        import fake_cuda as cuda
        cuda.start()  # context 0
        kept = [cuda.allocate(100) for _ in range(3)]  # allocation 300 x3
        cuda.free(cuda.allocate(200))
        cuda.make("cuStreamCreate", 0)  # stream 0
    """)
    assert recorded.live(source) == marked_objects(source)


def test_a_failed_free_leaves_the_object_live(gpu, run_python):
    gpu.set(FAKE_CUDA_FAIL="cuMemFree:700")
    recorded, source = run_python("""
        import contextlib, fake_cuda as cuda
        cuda.start()  # context 0
        pointer = cuda.allocate(100)  # allocation 100
        with contextlib.suppress(cuda.CudaError):
            cuda.free(pointer)  # CAUSE
    """)
    assert recorded.live(source) == marked_objects(source)
    (error,) = recorded.events("cuda-error")
    assert (error["code"], [recorded.line_of(error["stack"], source)]) == (700, marked_lines(source))


@pytest.mark.parametrize(
    "begin, end",
    [
        ('cuda.make("cuCtxCreate_v2", 0, 0)', 'cuda.call("cuCtxDestroy_v2", context)'),
        ("cuda.start()", 'cuda.call("cuDevicePrimaryCtxReset_v2", 0)'),
        ("cuda.start(), cuda.start()", '[cuda.call("cuDevicePrimaryCtxRelease_v2", 0) for _ in range(2)]'),
    ],
    ids=["destroy", "reset", "last-release"],
)
def test_a_context_takes_what_it_owned_and_nothing_else(gpu, run_python, begin, end):
    recorded, source = run_python(f"""
        import fake_cuda as cuda
        cuda.call("cuInit", 0)
        cuda.make("cuCtxCreate_v2", 0, 0)  # context 0
        cuda.allocate(100)  # allocation 100
        context = {begin}
        cuda.allocate(200), cuda.make("cuStreamCreate", 0), cuda.make("cuEventCreate", 0)
        cuda.make("cuMemAllocAsync", 300, 0)  # stream-ordered 300
        {end}
    """)
    assert recorded.live(source) == marked_objects(source)


def test_a_primary_context_outlives_all_but_its_last_release(gpu, run_python):
    recorded, source = run_python("""
        import fake_cuda as cuda
        cuda.start()  # context 0
        cuda.start()
        cuda.allocate(100)  # allocation 100
        cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
    """)
    assert recorded.live(source) == marked_objects(source)


def test_devices_are_matched_by_uuid(gpu, run_python):
    gpu.set(FAKE_GPU_COUNT=4, CUDA_VISIBLE_DEVICES="3,GPU-a1b2")
    recorded, source = run_python("""
        import fake_cuda as cuda
        for ordinal, size in enumerate([100, 200]):
            cuda.start(ordinal)
            cuda.allocate(size)
    """)
    sizes = [sum(size for _, size in recorded.live(source, device).values()) for device in range(4)]
    assert sizes == [0, 200, 0, 100]


def test_a_failed_allocation_keeps_its_instant_though_the_job_is_killed_at_once(gpu, run_python):
    gpu.set(FAKE_GPU_MIB=2048)
    gpu.neighbour(1000)
    recorded, source = run_python(
        """
        import ctypes, os, fake_cuda as cuda
        cuda.start()
        held = cuda.allocate(500 << 20)
        cuda.driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(400 << 20))  # CAUSE
        cuda.free(held)
        os.kill(os.getpid(), 9)
        """,
        status=-9,
    )
    (event,) = recorded.events("gpu-oom")
    assert (event["bytes"], event["free_bytes"], event["total_bytes"]) == (400 * MIB, 292 * MIB, 2048 * MIB)
    assert [recorded.line_of(event["stack"], source)] == marked_lines(source)
    held = "SELECT bytes FROM holding JOIN site ON site = id WHERE event = ? AND kind = 'allocation'"
    assert [row["bytes"] for row in recorded.rows(held, event["id"])] == [500 * MIB]


def test_a_capture_allocates_nothing_and_is_not_spoilt_by_a_failure(gpu, run_python):
    gpu.set(FAKE_CUDA_FAIL="cuLaunchKernel:2")
    recorded, source = run_python("""
        import contextlib, fake_cuda as cuda, ctypes
        cuda.start()  # context 0
        stream = cuda.make("cuStreamCreate", 0)  # stream 0
        cuda.call("cuStreamBeginCapture_v2", stream, 0)
        cuda.make("cuMemAllocAsync", 300, stream)
        with contextlib.suppress(cuda.CudaError):
            cuda.launch()
        cuda.call("cuStreamEndCapture", stream, ctypes.byref(ctypes.c_uint64()))  # graph 0
    """)
    assert recorded.live(source) == marked_objects(source)
    assert recorded.events("gpu-oom")[0]["free_bytes"] > 0


def test_tensors_add_up_to_memory_allocated_and_reach_libc10(gpu, run_python):
    gpu.set(FAKE_GPU_MIB=1024)
    recorded, source = run_python("""
        import contextlib, ctypes, os, fake_cuda, fake_torch as torch
        fake_cuda.start()
        weights = [torch.Tensor(1000) for _ in range(4)]  # tensor 4096 x4
        torch.Tensor(3000)
        output = torch.Tensor(1 << 22)  # tensor 4194304
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.Tensor(1 << 30)
        assert torch.memory_allocated() == 4096 + 4194304
        assert ctypes.CDLL("libc10.so").c10_report_count() == 8
        os._exit(0)
    """)
    assert {key: value for key, value in recorded.live(source).items() if key[0] == "tensor"} == marked_objects(source)
    # The failure emptied the cache, which the allocator does not report.
    assert (recorded.last("pytorch.allocated"), recorded.last("pytorch.reserved")) == (4096 + 4 * MIB, 6 * MIB)
    (event,) = recorded.events("pool-oom")
    assert (event["name"], event["bytes"], event["code"]) == ("pytorch", 2**30, 4096 + 4 * MIB)


def test_a_forked_child_keeps_its_own_books(gpu, run_python):
    recorded, source = run_python("""
        import os, fake_cuda as cuda
        cuda.start()  # context 0
        inherited = cuda.allocate(100)  # allocation 100
        if os.fork() == 0:
            cuda.free(inherited)
            cuda.allocate(200)  # allocation 200
            os._exit(0)
        os.wait()
    """)
    assert recorded.live(source) == marked_objects(source)


def test_a_forked_child_learns_its_parents_busy_line_anew(gpu, run_python):
    recorded, source = run_python("""
        import os, fake_cuda as cuda, fake_torch as torch
        cuda.start()
        kept = []
        for number in range(200):
            kept.append(torch.Tensor(512))  # makes
            if number == 99 and os.fork():
                os.wait()
                break
        os._exit(0)
    """)
    assert recorded.live(source)[("tensor", marked_lines(source, "# makes")[0])] == (200, 200 * 512)


@pytest.mark.parametrize(
    ("threshold", "then", "idle_mib"),
    [
        (-1, "cuda.synchronize()", 320),
        (0, "pass", 320),
        (0, "cuda.synchronize()", 0),
        (-1, 'cuda.call("cuMemPoolTrimTo", pool, 64 << 20)', 32),
        (-1, "cuda.free(cuda.allocate(600 << 20))", 0),
        (-1, 'cuda.call("cuMemPoolDestroy", pool), cuda.synchronize(), cuda.free(cuda.allocate(100))', 0),
    ],
    ids=["kept", "not-yet", "released", "trimmed", "taken-back", "destroyed"],
)
def test_what_a_stream_ordered_pool_keeps_is_counted(gpu, run_python, threshold, then, idle_mib):
    gpu.set(FAKE_GPU_MIB=1024)
    recorded, source = run_python(f"""
        import ctypes, fake_cuda as cuda
        cuda.start()  # context 0
        pool = cuda.make("cuMemPoolCreate", (ctypes.c_int * 22)(1, 0, 1, 0))
        cuda.call("cuMemPoolSetAttribute", pool, 4, ctypes.byref(ctypes.c_int64({threshold})))
        cuda.make("cuMemAllocFromPoolAsync", 32 << 20, pool, 0)  # stream-ordered 33554432
        cuda.call("cuMemFreeAsync", cuda.make("cuMemAllocFromPoolAsync", 320 << 20, pool, 0), 0)
        {then}
    """)
    idle = {("pool-idle", None): (1, idle_mib * MIB)} if idle_mib else {}
    assert recorded.live(source) == marked_objects(source) | idle
    assert recorded.last("gpu.driver_bytes") == (32 + idle_mib) * MIB


def test_memory_is_charged_to_where_its_stream_pool_or_location_is(gpu, run_python):
    gpu.set(FAKE_GPU_COUNT=4)
    recorded, source = run_python("""
        import ctypes, fake_cuda as cuda
        def at(kind, number):
            return (ctypes.c_int * 22)(1, 0, kind, number)
        cuda.start(1)
        stream = cuda.make("cuStreamCreate", 0)
        cuda.start(0)
        cuda.make("cuMemAllocAsync", 32 << 20, stream)
        cuda.make("cuMemAllocFromPoolAsync", 64 << 20, cuda.make("cuDeviceGetDefaultMemPool", 2), 0)
        cuda.make("cuMemCreate", 2 << 20, at(6, 3 | 1 << 8), 0)
        cuda.make("cuMemAllocFromPoolAsync", 100, cuda.make("cuMemPoolCreate", at(3, 0)), 0)  # pinned 100
        cuda.make("cuMemCreate", 200, at(3, 1), 0)  # pinned 200
    """)
    assert [recorded.last("gpu.driver_bytes", device) // MIB for device in range(4)] == [0, 32, 64, 2]
    assert marked_objects(source).items() <= recorded.live(source).items()


def test_a_pool_is_not_asked_about_during_a_capture(gpu, run_python):
    run_python("""
        import fake_cuda as cuda, fake_torch as torch
        cuda.start()
        with torch.Graph():
            cuda.call("cuMemFreeAsync", cuda.make("cuMemAllocAsync", 300, 0), 0)
            torch.Tensor(100)
    """)


def test_a_capture_into_an_existing_graph_makes_none(gpu, run_python):
    recorded, source = run_python("""
        import ctypes, fake_cuda as cuda
        cuda.start()  # context 0
        stream = cuda.make("cuStreamCreate", 0)  # stream 0
        for body in range(4096, 8192, 256):
            cuda.call("cuStreamBeginCaptureToGraph", stream, body, 0, 0, 0, 2)
            cuda.call("cuStreamEndCapture", stream, ctypes.byref(ctypes.c_uint64()))
        cuda.allocate(100)  # allocation 100
    """)
    assert recorded.live(source) == marked_objects(source)


def test_green_contexts_and_their_streams(gpu, run_python):
    gpu.set(FAKE_GPU_COUNT=2)
    recorded, source = run_python("""
        import fake_cuda as cuda
        cuda.start()
        cuda.make("cuGreenCtxCreate", 0, 1, 1)  # context 0
        green = cuda.make("cuGreenCtxCreate", 0, 1, 1)
        cuda.make("cuGreenCtxStreamCreate", green, 1, 0)  # stream 0
        cuda.call("cuGreenCtxDestroy", green)
    """)
    assert recorded.live(source, device=1) == marked_objects(source)


def test_a_context_outlives_all_but_its_last_detach(gpu, run_python):
    recorded, source = run_python("""
        import fake_cuda as cuda
        cuda.call("cuInit", 0)
        cuda.make("cuCtxCreate_v2", 0, 0)  # context 0
        cuda.allocate(100)  # allocation 100
        cuda.call("cuCtxDetach", cuda.make("cuCtxAttach", 0))
        context = cuda.make("cuCtxCreate_v2", 0, 0)
        cuda.allocate(200)
        cuda.call("cuCtxDetach", context)
    """)
    assert recorded.live(source) == marked_objects(source)


def test_imports_are_counted_without_their_bytes(gpu, run_python):
    recorded, source = run_python("""
        import ctypes, fake_cuda as cuda
        class Handle(ctypes.Structure):
            _fields_ = [("bytes", ctypes.c_char * 64)]
        cuda.start()  # context 0
        pointers = [cuda.make("cuIpcOpenMemHandle_v2", Handle(b"x" * 64), 1) for _ in range(3)]  # import 0 x2
        cuda.call("cuIpcCloseMemHandle", pointers[0])
        cuda.call("cuMemRelease", cuda.make("cuMemImportFromShareableHandle", 0, 1))
        handle = cuda.make("cuMemImportFromShareableHandle", 0, 1)  # import 0
        cuda.call("cuMemMap", 1 << 30, 2 << 20, 0, handle, 0)
        cuda.call("cuMemRelease", handle)
    """)
    assert recorded.live(source) == marked_objects(source)


def test_rarer_copies_are_counted_and_are_no_waits(gpu, run_python):
    recorded, _ = run_python("""
        import fake_cuda as cuda
        cuda.start()
        cuda.call("cuMemcpyPeer", 0, 0, 0, 0, 8), cuda.call("cuMemsetD16_v2", 0, 0, 8)
        cuda.call("cuMemcpyHtoD_v2", 0, 0, 8)
    """)
    assert (recorded.last("gpu.copies"), recorded.last("gpu.waits")) == (3, 0)
