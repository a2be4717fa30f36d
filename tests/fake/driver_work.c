// The fake driver's streams, events, graphs, modules, launches and waits.
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum { CAPTURE_RELAXED = 2, GRAPH_BYTES = 256 << 10, MODULE_BYTES = 512 << 10, GRAPH_MICROSECONDS = 100 };

enum { QUEUE_LENGTH = 1024 };

static CUhandle captured_stream, captured_graph;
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
    return cuStreamBeginCaptureToGraph(stream, NULL, NULL, NULL, 0, mode);
}

int cuStreamBeginCaptureToGraph(CUhandle stream, CUhandle graph, void *nodes, void *edges, size_t count, int mode) {
    captured_stream = stream;
    captured_graph = graph;
    capture_is_spoilt = false;
    return 0;
}

int cuStreamGetDevice(CUhandle stream, int *device) {
    if ((uintptr_t)stream <= 2) return cuCtxGetDevice(device);
    *device = ((struct thing *)stream)->device;
    return 0;
}

int cuStreamIsCapturing(CUhandle stream, int *status) {
    *status = stream && stream == captured_stream;
    return 0;
}

int cuStreamEndCapture(CUhandle stream, CUhandle *graph) {
    captured_stream = NULL;
    if (capture_is_spoilt) return CAPTURE_INVALIDATED;
    *graph = captured_graph;
    return captured_graph ? 0 : cuGraphCreate(graph, 0);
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
DESTROYS(cuGreenCtxDestroy)
// clang-format on

int cuGreenCtxStreamCreate(CUhandle *stream, CUhandle green, unsigned flags, int priority) {
    return thing_make(stream, NULL, ((struct thing *)green)->device, (uint64_t)STREAM_BYTES);
}

// The real driver spins, which FAKE_CUDA_SPIN asks for. Sleeping leaves the cores to other tests.
static void wait_until(uint64_t end) {
    for (uint64_t now; (now = nanoseconds()) < end;)
        if (!setting("FAKE_CUDA_SPIN", 0)) usleep((useconds_t)(end - now < 100000000 ? (end - now) / 1000 : 100000));
}

static int wait_for_work(void) {
    wait_until(gpu_work_ends(current_context()->gpu));
    pools_shrink(false);
    return 0;
}

// A launch blocks while the queue is full. The first may have to compile its kernel.
int cuLaunchKernel LAUNCH_PARAMETERS {
    static _Atomic uint64_t ends[QUEUE_LENGTH], launches;
    ENTER_CONTEXT;
    uint64_t number = launches++;
    wait_until(number ? ends[number % QUEUE_LENGTH]
                      : nanoseconds() + (uint64_t)setting("FAKE_CUDA_JIT_MS", 0) * 1000000);
    gpu_queue_work(current_context()->gpu, microseconds * UINT64_C(1000));
    ends[number % QUEUE_LENGTH] = gpu_work_ends(current_context()->gpu);
    return 0;
}

int cuLaunchKernel_ptsz LAUNCH_PARAMETERS {
    return cuLaunchKernel(function, microseconds, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                          arguments, extra);
}

int cuGraphLaunch(CUhandle executable, CUhandle stream) {
    return fake_launch(executable, GRAPH_MICROSECONDS, stream);
}

#define GIVES(name, parameters, result) \
    int name parameters {               \
        ENTER_CONTEXT;                  \
        return result;                  \
    }
#define WAITS(name, parameters) GIVES(name, parameters, wait_for_work())
#define POLLS(name, parameters) \
    GIVES(name, parameters, nanoseconds() < gpu_work_ends(current_context()->gpu) ? NOT_READY : 0)
#define SUCCEEDS(name, parameters) GIVES(name, parameters, 0)

// clang-format off
WAITS(cuCtxSynchronize, (void))
WAITS(cuStreamSynchronize, (CUhandle stream))
WAITS(cuStreamSynchronize_ptsz, (CUhandle stream))
WAITS(cuEventSynchronize, (CUhandle event))
WAITS(cuMemcpyHtoD_v2, (CUdeviceptr to, const void *from, size_t bytes))
POLLS(cuEventQuery, (CUhandle event))
POLLS(cuStreamQuery, (CUhandle stream))
SUCCEEDS(cuEventRecord, (CUhandle event, CUhandle stream))
SUCCEEDS(cuStreamWaitEvent, (CUhandle stream, CUhandle event, unsigned flags))
SUCCEEDS(cuMemcpyPeer, (CUdeviceptr to, CUhandle there, CUdeviceptr from, CUhandle here, size_t bytes))
SUCCEEDS(cuMemsetD16_v2, (CUdeviceptr to, unsigned short value, size_t count))
SUCCEEDS(cuLinkAddData_v2, (CUhandle link, int type, void *data, size_t bytes, const char *name, unsigned count, void *options, void *values))
// clang-format on

int cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    ENTER_CONTEXT;
    memset(to, 0, bytes);
    return wait_for_work();
}
