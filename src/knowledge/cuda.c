#include "knowledge/cuda.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/units.h"

#define FIND_THE_KERNEL                                                                                            \
    "check the kernel's indices against the sizes of what is passed to it, and that none of that has been freed; " \
    "`compute-sanitizer` finds the line inside it"
#define CHECK_THE_GPU "look for Xid messages in `dmesg` and at `nvidia-smi -q`; if it happens again, use another GPU"
#define CHECK_MPS "read control.log and server.log in CUDA_MPS_LOG_DIRECTORY, by default /var/log/nvidia-mps"
#define START_THE_FABRIC "on a machine with NVSwitch, start nvidia-fabricmanager, of the same version as the driver"
#define MATCH_THE_DRIVER "take any cuda/compat folder out of the library path; after a driver update, reboot"

static const struct {
    unsigned classes;
    struct fault fault;
} RESULTS[] = {
    {CUDA_STICKY | CUDA_HARDWARE,
     {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "the GPU's memory has an uncorrectable error", CHECK_THE_GPU}},
    {CUDA_STICKY | CUDA_HARDWARE,
     {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "NVLink has an uncorrectable error", CHECK_THE_GPU}},
    {CUDA_STICKY,
     {226, "CUDA_ERROR_CONTAINED", "a bad access over NVLink or a hardware error was contained", CHECK_THE_GPU}},
    {CUDA_STICKY | CUDA_MEMORY_FAULT,
     {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an invalid address", FIND_THE_KERNEL}},
    {CUDA_STICKY,
     {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel ran past the display's time limit",
      "split the kernel, or use a GPU without a display"}},
    {CUDA_STICKY | CUDA_ASSERT,
     {710, "CUDA_ERROR_ASSERT", "an assertion failed in a kernel",
      "check the values that this line passes to the GPU: an index, a token or a class label is usually out of range"}},
    {CUDA_STICKY,
     {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "a kernel overflowed or corrupted its stack", FIND_THE_KERNEL}},
    {CUDA_STICKY, {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "a kernel ran an illegal instruction", FIND_THE_KERNEL}},
    {CUDA_STICKY | CUDA_MEMORY_FAULT,
     {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "a kernel used a misaligned address", FIND_THE_KERNEL}},
    {CUDA_STICKY | CUDA_MEMORY_FAULT,
     {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "a kernel used an address in the wrong space", FIND_THE_KERNEL}},
    {CUDA_STICKY, {718, "CUDA_ERROR_INVALID_PC", "a kernel jumped to an invalid address", FIND_THE_KERNEL}},
    {CUDA_STICKY | CUDA_MEMORY_FAULT, {719, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed", FIND_THE_KERNEL}},
    {CUDA_STICKY,
     {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "a kernel ended without freeing its tensor memory",
      "have the kernel free all its tensor memory on every path"}},
    {CUDA_STICKY | CUDA_NO_KERNEL,
     {810, "CUDA_ERROR_MPS_CLIENT_TERMINATED", "the MPS server ended this client", CHECK_MPS}},
    {CUDA_STICKY | CUDA_NO_KERNEL,
     {911, "CUDA_ERROR_EXTERNAL_DEVICE", "a device that shares data with the GPU reported an error",
      "read the log of that device's driver, and `dmesg`"}},

    {CUDA_REFUSAL,
     {1, "CUDA_ERROR_INVALID_VALUE", "the driver refused a launch or a copy",
      "check its pointers and sizes, and a launch's grid, block and shared memory against the GPU's limits"}},
    {CUDA_REFUSAL,
     {400, "CUDA_ERROR_INVALID_HANDLE", "a launch or a copy used an invalid stream or kernel",
      "check that the stream is not yet destroyed, and belongs to the current device"}},
    {CUDA_REFUSAL,
     {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "a launch needs more registers than the GPU has",
      "use fewer threads in each block, or give the kernel `__launch_bounds__`"}},

    {CUDA_UNAVAILABLE,
     {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the GPU is taken by another process, or closed to all",
      "`nvidia-smi -q -d COMPUTE` shows its mode: in exclusive-process mode, give each process its own GPU or use "
      "MPS"}},
    {CUDA_UNAVAILABLE,
     {102, "CUDA_ERROR_DEVICE_NOT_LICENSED", "the virtual GPU has no licence", "check the licence in `nvidia-smi -q`"}},
    {CUDA_UNAVAILABLE,
     {802, "CUDA_ERROR_SYSTEM_NOT_READY", "a daemon that the driver needs is not running", START_THE_FABRIC}},
    {CUDA_UNAVAILABLE, {919, "CUDA_ERROR_FABRIC_NOT_READY", "the GPUs' fabric is not ready", START_THE_FABRIC}},
    {CUDA_UNAVAILABLE, {805, "CUDA_ERROR_MPS_CONNECTION_FAILED", "the MPS server cannot be reached", CHECK_MPS}},
    {CUDA_UNAVAILABLE, {807, "CUDA_ERROR_MPS_SERVER_NOT_READY", "the MPS server takes no new clients", CHECK_MPS}},
    {CUDA_UNAVAILABLE, {808, "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", "the MPS server has too many clients", CHECK_MPS}},

    {CUDA_NO_MEMORY, {2, "CUDA_ERROR_OUT_OF_MEMORY", NULL, NULL}},
    {CUDA_STUB,
     {34, "CUDA_ERROR_STUB_LIBRARY", "a stub library",
      "take the toolkit's stubs folder out of LD_LIBRARY_PATH and of the program's run path"}},
    {CUDA_VERSION, {35, "cudaErrorInsufficientDriver", "a newer driver is needed", NULL}},
    {CUDA_VERSION | CUDA_NEW_CALL, {36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "a newer driver is needed", NULL}},
    {CUDA_NO_DEVICE, {100, "CUDA_ERROR_NO_DEVICE", "no device", NULL}},
    {CUDA_NO_DEVICE, {101, "CUDA_ERROR_INVALID_DEVICE", "invalid device", NULL}},
    {CUDA_BAD_CODE, {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no binary for this GPU", NULL}},
    {CUDA_BAD_CODE | CUDA_VERSION | CUDA_NEW_PTX,
     {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "unsupported PTX version",
      "compile machine code for this GPU (nvcc -arch=native), or update the driver to the toolkit's version"}},
    {CUDA_VERSION | CUDA_MISMATCH, {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", NULL, MATCH_THE_DRIVER}},
    {CUDA_VERSION | CUDA_MISMATCH, {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", NULL, MATCH_THE_DRIVER}},
};

const struct fault NO_PINNED_MEMORY = {2, "CUDA_ERROR_OUT_OF_MEMORY", "a request for pinned host memory failed",
                                       "pin less at a time, as with smaller or fewer prefetched batches, or give the "
                                       "job more host memory; the GPU's own memory is not what ran out"};

const struct toolkit_change GPUS_DROPPED = {1300, 75}, GPUS_ADDED = {1208, 100};

static const struct gpu_handle HANDLES[] = {
    {"libcublasLt", "cuBLAS handles", "`cublasDestroy` or `cublasLtDestroy`"},
    {"libcublas", "cuBLAS handles", "`cublasDestroy`"},
    {"libcufft", "cuFFT plans", "`cufftDestroy`"},
    {"libcudnn", "cuDNN handles", "`cudnnDestroy`"},
    {"libcusolver", "cuSOLVER handles", "`cusolverDnDestroy` or its like"},
    {"libcusparse", "cuSPARSE handles", "`cusparseDestroy`"},
    {"libcurand", "cuRAND generators", "`curandDestroyGenerator`"},
    {"libnccl", "NCCL communicators", "`ncclCommDestroy`"},
    {"libnvinfer", "TensorRT engines or contexts", "`delete`"},
    {"libnvjpeg", "nvJPEG handles", "`nvjpegDestroy`"},
};

static const struct gpu_kind KINDS[SITE_KIND_COUNT] = {
    [SITE_ALLOCATION] = {"allocation", "device allocations", "`cudaFree`", 200, 0},
    [SITE_MANAGED] = {"allocation", "managed allocations", "`cudaFree`", 200, 0},
    [SITE_ARRAY] = {"allocation", "CUDA arrays", "`cudaFreeArray`", 200, 0},
    [SITE_STREAM_ORDERED] = {"allocation", "stream-ordered allocations", "`cudaFreeAsync`", 200, 0},
    [SITE_VIRTUAL] = {"allocation", "virtual-memory allocations", "`cuMemUnmap` and `cuMemRelease`", 200, 0},
    [SITE_CAPTURED] = {"allocation", "allocations in a stream capture", "`cudaFree`", 200, 0},
    [SITE_STREAM] = {"stream", "CUDA streams", "`cudaStreamDestroy`", 65, 512 * KIB},
    [SITE_EVENT] = {"event", "CUDA events", "`cudaEventDestroy`", 200, 0},
    [SITE_GRAPH] = {"graph", "CUDA graphs", "`cudaGraphExecDestroy` and `cudaGraphDestroy`", 100, 64 * KIB},
    [SITE_MODULE] = {"module", "CUDA modules", "`cuModuleUnload` or `cuLibraryUnload`", 150, 64 * KIB},
    [SITE_CONTEXT] = {"context", "CUDA contexts", "`cuCtxDestroy` or `cuGreenCtxDestroy`", 5, 512 * MIB},
    [SITE_IMPORT] = {"allocation", "imports of shared GPU memory",
                     "`cudaIpcCloseMemHandle`, `cuMemRelease` or `cudaDestroyExternalMemory`", 200, 64 * KIB},
    [SITE_TENSOR] = {"tensor", "tensors", NULL, 0, 0},
    [SITE_JAX_BUFFER] = {"tensor", "JAX arrays", NULL, 0, 0},
    [SITE_GL_CONTEXT] = {"graphics", "OpenGL contexts", "`eglDestroyContext` or `glXDestroyContext`", 20, 8 * MIB},
    [SITE_GL_TEXTURE] = {"graphics", "OpenGL textures", "`glDeleteTextures`", 100, KIB},
    [SITE_GL_BUFFER] = {"graphics", "OpenGL buffers", "`glDeleteBuffers`", 100, KIB},
    [SITE_GL_RENDERBUFFER] = {"graphics", "OpenGL renderbuffers", "`glDeleteRenderbuffers`", 100, KIB},
    [SITE_GL_FRAMEBUFFER] = {"graphics", "OpenGL framebuffers", "`glDeleteFramebuffers`", 100, 1},
};

const struct fault *cuda_fault(int64_t result, unsigned classes) {
    for (size_t i = 0; i < COUNT_OF(RESULTS); i++)
        if (RESULTS[i].fault.code == result && (RESULTS[i].classes & classes)) return &RESULTS[i].fault;
    return NULL;
}

const char *cuda_result_meaning(int64_t result) {
    const struct fault *fault = cuda_fault(result, ~0U);
    if (fault && fault->meaning) return fault->meaning;
    return result ? "an error" : "success";
}

bool cuda_call_does_work(const char *call) {
    return cuda_call_launches(call) || text_starts(call, "cuMemcpy");
}

bool cuda_call_launches(const char *call) {
    return text_has(call, "Launch");
}

bool cuda_call_loads_code(const char *call) {
    return text_has(call, "Load") || text_starts(call, "cuLink");
}

bool kernel_is_collective(const char *kernel) {
    return text_has(kernel, "nccl");
}

bool kernel_is_from_library(const char *kernel) {
    static const char *const PARTS[] = {"2at6native",   "3cub",        "6thrust",     "cupy_",         "cutlass",
                                        "cublas",       "cudnn",       "nvjet_",      "xmma",          "nccl",
                                        "splitKreduce", "gemv",        "_SoftMax_cu", "pytorch_flash", "fmha_",
                                        "triton_poi_",  "triton_red_", "triton_per_"};
    return text_has_any(kernel, PARTS, COUNT_OF(PARTS));
}

int cuda_version_number(const char *text) {
    char *end = NULL;
    long major = strtol(or_empty(text), &end, 10), minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return major > 0 && major < 100 && minor >= 0 && minor < 100 ? (int)(major * 100 + minor) : 0;
}

int driver_needed_for(int cuda_version) {
    static const int DRIVERS[][2] = {{11, 450}, {12, 525}, {13, 580}};
    for (size_t i = 0; i < COUNT_OF(DRIVERS); i++)
        if (DRIVERS[i][0] == cuda_version / 100) return DRIVERS[i][1];
    return 0;
}

const struct gpu_handle *gpu_handle_of(const char *library) {
    for (size_t i = 0; i < COUNT_OF(HANDLES); i++)
        if (text_starts(library, HANDLES[i].library)) return &HANDLES[i];
    return NULL;
}

bool is_gpu_vendor_library(const char *library) {
    return text_starts(library, "libcu") || text_starts(library, "libnv") || text_has(library, "nvidia");
}

const char *needed_gpu_library(const char *text) {
    static const char *const NAMES[] = {DRIVER_LIBRARY, RUNTIME_LIBRARY, "libcublas",   "libcudnn", "libcufft",
                                        "libcurand",    "libcusolver",   "libcusparse", "libnvrtc", "libnvJitLink"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_has(text, NAMES[i])) return NAMES[i];
    return NULL;
}

bool has_unhooked_gpu_library(const char *libraries) {
    static const char *const NAMES[] = {"libnvidia-glcore", "libnvidia-eglcore", "libnvoptix",
                                        "libnvcuvid",       "libnvidia-encode",  "libnvidia-opencl"};
    return text_has_any(libraries, NAMES, COUNT_OF(NAMES));
}

bool is_software_renderer(const char *renderer) {
    static const char *const NAMES[] = {"llvmpipe", "softpipe", "swrast", "SwiftShader", "Software Rasterizer", "SWR"};
    return text_has_any(renderer, NAMES, COUNT_OF(NAMES));
}

const struct gpu_kind *gpu_kind(enum site_kind kind) {
    static const struct gpu_kind NONE = {0};
    return (size_t)kind < COUNT_OF(KINDS) ? &KINDS[kind] : &NONE;
}
