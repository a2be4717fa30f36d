// The fake driver's streams, events, graphs, modules, launches and waits.
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum { CAPTURE_RELAXED = 2, GRAPH_BYTES = 256 << 10, MODULE_BYTES = 512 << 10, GRAPH_MICROSECONDS = 100 };

static CUhandle captured_stream;
static bool capture_is_spoilt;
static __thread int capture_mode;

int unsafe_in_capture(void) {
    if (!captured_stream || capture_mode == CAPTURE_RELAXED) return 0;
    capture_is_spoilt = true;
    return CAPTURE_UNSUPPORTED;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return 0;
}

int cuStreamBeginCapture_v2(CUhandle stream, int mode) {
    captured_stream = stream;
    capture_is_spoilt = false;
    return 0;
}

int cuStreamIsCapturing(CUhandle stream, int *status) {
    *status = stream && stream == captured_stream;
    return 0;
}

int cuStreamEndCapture(CUhandle stream, CUhandle *graph) {
    captured_stream = NULL;
    return capture_is_spoilt ? CAPTURE_INVALIDATED : cuGraphCreate(graph, 0);
}

// Objects hold GPU memory that no allocation call shows.
#define MAKES(name, parameters, out, bytes)                                        \
    int name parameters {                                                          \
        ENTER_CONTEXT;                                                             \
        return thing_make((void *)(out), current_context(), 0, (uint64_t)(bytes)); \
    }
#define STREAM_BYTES setting("FAKE_CUDA_STREAM_BYTES", 573000)
#define DESTROYS(name)                \
    int name(CUhandle handle) {       \
        ENTER;                        \
        return thing_release(handle); \
    }

// clang-format off
MAKES(cuStreamCreate, (CUhandle *stream, unsigned flags), stream, STREAM_BYTES)
MAKES(cuStreamCreateWithPriority, (CUhandle *stream, unsigned flags, int priority), stream, STREAM_BYTES)
MAKES(cuEventCreate, (CUhandle *event, unsigned flags), event, 0)
MAKES(cuGraphCreate, (CUhandle *graph, unsigned flags), graph, 0)
MAKES(cuGraphInstantiateWithFlags, (CUhandle *executable, CUhandle graph, uint64_t flags), executable, GRAPH_BYTES)
MAKES(cuModuleLoadData, (CUhandle *module, const void *image), module, MODULE_BYTES)
MAKES(cuModuleGetFunction, (CUhandle *function, CUhandle module, const char *name), function, 0)
MAKES(cuLibraryGetKernel, (CUhandle *kernel, CUhandle library, const char *name), kernel, 0)
DESTROYS(cuStreamDestroy_v2)
DESTROYS(cuEventDestroy_v2)
DESTROYS(cuGraphDestroy)
DESTROYS(cuGraphExecDestroy)
DESTROYS(cuModuleUnload)
// clang-format on

int cuLaunchKernel LAUNCH_PARAMETERS {
    ENTER_CONTEXT;
    gpu_queue_work(current_context()->gpu, microseconds * UINT64_C(1000));
    return 0;
}

int cuLaunchKernel_ptsz LAUNCH_PARAMETERS {
    return cuLaunchKernel(function, microseconds, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                          arguments, extra);
}

int cuGraphLaunch(CUhandle executable, CUhandle stream) {
    return fake_launch(executable, GRAPH_MICROSECONDS, stream);
}

// The real driver spins, which FAKE_CUDA_SPIN asks for. Sleeping leaves the cores to other tests.
static int wait_for_work(void) {
    uint64_t end = gpu_work_ends(current_context()->gpu);
    bool spins = setting("FAKE_CUDA_SPIN", 0);
    for (uint64_t now; (now = nanoseconds()) < end;)
        if (!spins) usleep((useconds_t)(end - now < 100000000 ? (end - now) / 1000 : 100000));
    return 0;
}

#define WAITS(name, parameters) \
    int name parameters {       \
        ENTER_CONTEXT;          \
        return wait_for_work(); \
    }

// clang-format off
WAITS(cuCtxSynchronize, (void))
WAITS(cuStreamSynchronize, (CUhandle stream))
WAITS(cuStreamSynchronize_ptsz, (CUhandle stream))
WAITS(cuEventSynchronize, (CUhandle event))
// clang-format on

int cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    ENTER_CONTEXT;
    return 0;
}

int cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    ENTER_CONTEXT;
    memset(to, 0, bytes);
    return wait_for_work();
}
