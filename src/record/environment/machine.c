// The machine, its container, and the variables that matter to a GPU job.
#include <glob.h>
#include <gnu/libc-version.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/host/cpu_quota.h"
#include "probe/host/memory_cgroup.h"
#include "probe/source/redact.h"
#include "record/environment/environment.h"
#include "schema/names_env.h"

enum { SHORT_FILE = 4096, LONG_FILE = 1 << 20, LONGEST_VALUE = 2048 };

// clang-format off
static const char *const ALLOWED_VARIABLES[] = {
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_PATH", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING",
    "CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
    "LD_LIBRARY_PATH", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TORCH_CUDA_ARCH_LIST", "JAX_PLATFORMS", "JAX_PLATFORM_NAME", "XLA_FLAGS", "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_ALLOCATOR",
    "TF_FORCE_GPU_ALLOW_GROWTH", "TF_GPU_ALLOCATOR",
    "CUPY_GPU_MEMORY_LIMIT", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX", "NCCL_P2P_DISABLE", "NCCL_IB_DISABLE",
    "NCCL_SOCKET_IFNAME", "MUJOCO_GL", "PYOPENGL_PLATFORM", "EGL_PLATFORM", "LIBGL_ALWAYS_SOFTWARE", "GALLIUM_DRIVER",
    "__GLX_VENDOR_LIBRARY_NAME", "__EGL_VENDOR_LIBRARY_FILENAMES", "SLURM_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS", "SLURM_JOB_PARTITION", "SLURM_JOB_END_TIME",
    "PBS_GPUFILE", "SGE_HGR_gpu", "CONDA_DEFAULT_ENV", "VIRTUAL_ENV",
};
// clang-format on

void fact_put(struct fact_sink sink, const char *prefix, const char *name, const char *value) {
    if (!value) return;
    char *key = xprintf("%s%s", prefix, name);
    sink.put(sink.context, key, value);
    free(key);
}

// What follows `label` in a short file, up to the end of its line.
static const char *labelled(struct arena *arena, const char *path, const char *label) {
    struct buffer file = {0};
    const char *at = file_read(&file, SHORT_FILE, "%s", path) ? strstr(buffer_text(&file), label) : NULL;
    if (at) at += strlen(label) + strspn(at + strlen(label), " \t:\"");
    const char *value = at ? arena_printf(arena, "%.*s", (int)strcspn(at, "\"\n"), at) : NULL;
    buffer_free(&file);
    return value;
}

static const char *memory_figure(struct arena *arena, const char *label) {
    const char *kilobytes = labelled(arena, "/proc/meminfo", label);
    return kilobytes ? arena_printf(arena, "%.0f", strtod(kilobytes, NULL) * 1024) : NULL;
}

static const char *container(const char *kernel) {
    if (getenv("KUBERNETES_SERVICE_HOST")) return "Kubernetes";
    if (access("/.singularity.d", F_OK) == 0) return "Apptainer";
    if (getenv("ENROOT_PID")) return "Enroot";
    if (access("/run/.containerenv", F_OK) == 0) return "Podman";
    if (access("/.dockerenv", F_OK) == 0) return "Docker";
    return text_has(kernel, "WSL2") ? "WSL2" : NULL;
}

static int count_pci_gpus(struct arena *arena) {
    glob_t devices = {0};
    glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &devices);
    int count = 0;
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        const char *device = devices.gl_pathv[i];
        count += text_is(labelled(arena, arena_printf(arena, "%s/vendor", device), "0x"), "10de") &&
                 text_starts(labelled(arena, arena_printf(arena, "%s/class", device), "0x"), "03");
    }
    globfree(&devices);
    return count;
}

static void put_limits(struct fact_sink sink, struct arena *arena, int pid) {
    cpu_set_t cpus;
    if (sched_getaffinity(pid, sizeof cpus, &cpus) == 0)
        fact_put(sink, FACT_CPUS, "", arena_printf(arena, "%d", CPU_COUNT(&cpus)));
    struct cpu_quota quota = {0};
    if (cpu_quota_find("", pid, &quota)) fact_put(sink, FACT_CPU_LIMIT, "", arena_printf(arena, "%g", quota.cores));
    free(quota.folder);

    struct buffer text = {0}, mounts = {0};
    struct memory_cgroup cgroup = {0};
    if (file_read(&text, SHORT_FILE, "/proc/%d/cgroup", pid) && file_read(&mounts, LONG_FILE, "/proc/self/mountinfo") &&
        parse_memory_cgroup(buffer_text(&text), buffer_text(&mounts), &cgroup)) {
        memory_cgroup_read_limit(&cgroup, &text);
        if (isfinite(cgroup.limit)) fact_put(sink, FACT_MEMORY_LIMIT, "", arena_printf(arena, "%.0f", cgroup.limit));
    }
    buffer_free(&mounts);
    buffer_free(&text);
}

void environment_of_machine(struct fact_sink sink, int pid) {
    struct arena arena = {0};
    struct utsname system = {0};
    uname(&system);
    fact_put(sink, FACT_OS, "", labelled(&arena, "/etc/os-release", "PRETTY_NAME="));
    fact_put(sink, FACT_KERNEL, "", arena_printf(&arena, "%s %s %s", system.sysname, system.release, system.machine));
    fact_put(sink, FACT_LIBC, "", arena_printf(&arena, "glibc %s", gnu_get_libc_version()));
    fact_put(sink, FACT_CONTAINER, "", container(system.release));
    fact_put(sink, FACT_CPU_MODEL, "", labelled(&arena, "/proc/cpuinfo", "model name"));
    put_limits(sink, &arena, pid);
    fact_put(sink, FACT_MEMORY, "", memory_figure(&arena, "MemTotal"));
    fact_put(sink, FACT_MEMORY_AVAILABLE, "", memory_figure(&arena, "MemAvailable"));
    fact_put(sink, FACT_SWAP, "", memory_figure(&arena, "SwapTotal"));
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) == 0)
        fact_put(sink, FACT_SHM, "", arena_printf(&arena, "%.0f", (double)shm.f_blocks * (double)shm.f_frsize));
    fact_put(sink, FACT_PCI_GPUS, "", arena_printf(&arena, "%d", count_pci_gpus(&arena)));
    fact_put(sink, FACT_KERNEL_DRIVER, "", labelled(&arena, "/sys/module/nvidia/version", ""));
    arena_free(&arena);
}

static const char *find_variable(const struct buffer *environment, const char *name) {
    for (size_t at = 0; at < environment->length; at += strlen(environment->data + at) + 1) {
        const char *entry = environment->data + at;
        if (text_starts(entry, name) && entry[strlen(name)] == '=') return entry + strlen(name) + 1;
    }
    return NULL;
}

const char *process_variable(struct arena *arena, int pid, const char *name) {
    struct buffer environment = {0};
    file_read(&environment, LONG_FILE, "/proc/%d/environ", pid);
    const char *value = arena_strdup(arena, find_variable(&environment, name));
    buffer_free(&environment);
    return value;
}

void environment_of_variables(struct fact_sink sink, int pid) {
    struct buffer environment = {0}, masked = {0};
    file_read(&environment, LONG_FILE, "/proc/%d/environ", pid);
    for (size_t i = 0; i < COUNT_OF(ALLOWED_VARIABLES); i++) {
        const char *value = find_variable(&environment, ALLOWED_VARIABLES[i]);
        buffer_clear(&masked);
        redact_text(&masked, value);
        if (masked.length > LONGEST_VALUE) masked.data[LONGEST_VALUE] = '\0';
        fact_put(sink, FACT_VARIABLE, ALLOWED_VARIABLES[i], value ? buffer_text(&masked) : NULL);
    }
    buffer_free(&masked);
    buffer_free(&environment);
}
