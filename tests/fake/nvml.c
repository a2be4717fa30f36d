// A fake libnvidia-ml.so.1, with the faults that FAKE_NVML lists.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine.h"

#pragma GCC visibility push(default)

enum {
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    NOT_FOUND = 6,
    TOO_SMALL = 7,
    NO_DRIVER = 9,
    TIMEOUT = 10,
    GPU_LOST = 15,
    HOST_PID_OFFSET = 5000000
};

struct memory {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

static uint64_t started;
static struct gpu {
    uint64_t asked, busy;
    unsigned percent;
} gpus[3 * MAX_GPUS];

// Under MIG a GPU has two instances, whose handles follow the GPUs'. The fake driver's memory is the second's, and the
// first is larger and is filled by a stranger.
enum part { WHOLE, STRANGERS, OURS };
enum { STRANGER_PID = 1, MIG_PARTS = 7, STRANGERS_SIZE = 3 };

static bool has_fault(const char *name) {
    for (const char *fault = getenv("FAKE_NVML"); fault; fault = strchr(fault, ',')) {
        fault += *fault == ',';
        if (strcspn(fault, ",") == strlen(name) && !strncmp(fault, name, strlen(name))) return true;
    }
    return false;
}

static int index_of(const struct gpu *gpu) {
    return (int)(gpu - gpus) % MAX_GPUS;
}

static enum part part_of(const struct gpu *gpu) {
    return (enum part)((gpu - gpus) / MAX_GPUS);
}

static bool is_refused(const struct gpu *gpu) {
    return has_fault("mig") && part_of(gpu) == WHOLE;
}

static bool is_faulty(const struct gpu *gpu) {
    return index_of(gpu) == setting("FAKE_NVML_GPU", 0);
}

static bool is_later(void) {
    const char *cue = getenv("FAKE_NVML_CUE");
    struct stat file;
    if (cue) return stat(cue, &file) == 0 && file.st_size;
    return nanoseconds() - started > (uint64_t)setting("FAKE_NVML_AFTER_MS", 500) * 1000000;
}

// What a reading returns, unless `lack` is among the faults or the GPU has become sick.
static int health(const char *lack) {
    if (has_fault("hang-later") && is_later()) hang();
    if (has_fault("fail-later") && is_later()) return GPU_LOST;
    return has_fault(lack) ? NOT_SUPPORTED : 0;
}

int nvmlInit_v2(void) {
    if (has_fault("hang")) hang();
    started = nanoseconds();
    return has_fault("fail") ? NO_DRIVER : 0;
}

int nvmlShutdown(void) {
    return 0;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    const char *version = getenv("FAKE_DRIVER_VERSION");
    snprintf(text, size, "%s", version ? version : "580.95.05");
    return 0;
}

int nvmlSystemGetCudaDriverVersion(int *version) {
    *version = (int)setting("FAKE_CUDA_VERSION", 13000);
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = (unsigned)gpu_count();
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu) {
    if (index >= (unsigned)gpu_count()) return INVALID_ARGUMENT;
    *gpu = &gpus[index];
    return has_fault("lost") && is_faulty(*gpu) ? GPU_LOST : 0;
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *text, unsigned size) {
    if (size < 41) return TOO_SMALL;
    gpu_uuid_text(index_of(gpu), text);
    return 0;
}

int nvmlDeviceGetName(struct gpu *gpu, char *text, unsigned size) {
    (void)gpu;
    snprintf(text, size, "Fake GPU");
    return 0;
}

int nvmlDeviceGetCudaComputeCapability(struct gpu *gpu, int *major, int *minor) {
    (void)gpu;
    *major = (int)setting("FAKE_GPU_SM", 90) / 10;
    *minor = (int)setting("FAKE_GPU_SM", 90) % 10;
    return 0;
}

int nvmlDeviceGetMigMode(struct gpu *gpu, unsigned *current, unsigned *pending) {
    (void)gpu;
    *current = *pending = has_fault("mig");
    return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(struct gpu *gpu, unsigned *count) {
    (void)gpu;
    *count = has_fault("mig") ? MIG_PARTS : 0;
    return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(struct gpu *gpu, unsigned index, struct gpu **part) {
    if (!has_fault("mig")) abort(); // a GPU without MIG must not pay for it
    if (index > 1) return NOT_FOUND;
    *part = gpu + (size_t)(index + 1) * MAX_GPUS;
    return 0;
}

int nvmlDeviceGetGpuInstanceId(struct gpu *gpu, unsigned *id) {
    *id = 4 + part_of(gpu);
    return part_of(gpu) == WHOLE ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetMemoryInfo(struct gpu *gpu, struct memory *memory) {
    unsigned long long total = (unsigned long long)gpu_total_bytes(),
                       free = (unsigned long long)gpu_free_bytes(index_of(gpu));
    if (is_refused(gpu)) return NO_PERMISSION;
    if (part_of(gpu) == STRANGERS) total *= STRANGERS_SIZE, free = 0;
    *memory = (struct memory){total, free, total - free};
    return health("no-memory");
}

int nvmlDeviceGetMemoryInfo_v2(struct gpu *gpu, struct memory_v2 *memory) {
    struct memory plain = {0};
    int result = nvmlDeviceGetMemoryInfo(gpu, &plain);
    unsigned long long reserved = (unsigned long long)setting("FAKE_GPU_RESERVED_MIB", 0) * MIB;
    *memory = (struct memory_v2){memory->version, plain.total, reserved, plain.free, plain.used - reserved};
    return result;
}

// As in the real one, the figure is that of the last whole period.
int nvmlDeviceGetUtilizationRates(struct gpu *gpu, unsigned rates[2]) {
    const uint64_t period = 90 * 1000 * 1000;
    uint64_t now = nanoseconds(), busy = gpu_busy_nanoseconds(index_of(gpu), 0);
    if (now - gpu->asked >= period) {
        uint64_t percent =
            gpu->asked && busy > gpu->busy ? (100 * (busy - gpu->busy) + period / 2) / (now - gpu->asked) : 0;
        *gpu = (struct gpu){now, busy, percent < 100 ? (unsigned)percent : 100};
    }
    rates[0] = gpu->percent;
    rates[1] = 0;
    return has_fault("mig") ? NOT_SUPPORTED : health("no-utilization");
}

struct process_use {
    unsigned pid;
    unsigned long long time;
    unsigned rates[4];
};

// It lists those that have worked since the last call, whatever time the caller gives.
int nvmlDeviceGetProcessUtilization(struct gpu *gpu, struct process_use *uses, unsigned *count,
                                    unsigned long long since) {
    static uint64_t seen[MAX_GPUS][MAX_USERS];
    struct gpu_user users[MAX_USERS];
    if (has_fault("mig") || has_fault("no-process-use")) return NOT_SUPPORTED;
    int listed = (int)gpu_users(index_of(gpu), users);
    *count = 0;
    for (int i = 0; i < listed; i++) {
        uint64_t busy = gpu_busy_nanoseconds(index_of(gpu), users[i].pid);
        if (busy != seen[index_of(gpu)][i]) uses[(*count)++] = (struct process_use){users[i].pid, since + 1, {50}};
        seen[index_of(gpu)][i] = busy;
    }
    return *count ? 0 : NOT_FOUND;
}

int nvmlDeviceGetCurrentClocksEventReasons(struct gpu *gpu, unsigned long long *reasons) {
    (void)gpu;
    *reasons = has_fault("hot") ? 0x48 : has_fault("power-brake") ? 0x88 : has_fault("power-cap") ? 0x4 : 0;
    return health("no-clocks");
}

int nvmlDeviceGetMaxClockInfo(struct gpu *gpu, unsigned kind, unsigned *megahertz) {
    (void)gpu, (void)kind;
    *megahertz = 2000;
    return health("no-clocks");
}

int nvmlDeviceGetClockInfo(struct gpu *gpu, unsigned kind, unsigned *megahertz) {
    (void)kind;
    unsigned long long reasons;
    int result = nvmlDeviceGetCurrentClocksEventReasons(gpu, &reasons);
    *megahertz = reasons ? 1000 : 2000;
    return result;
}

static bool has_damage(const struct gpu *gpu, const char *from_the_start, const char *later) {
    return is_faulty(gpu) && (has_fault(from_the_start) || (has_fault(later) && is_later()));
}

int nvmlDeviceGetTotalEccErrors(struct gpu *gpu, int type, int counter, unsigned long long *count) {
    (void)counter;
    *count = type == 1 ? 2 * has_damage(gpu, "ecc", "ecc-later") : 7; // corrected ones are harmless
    return health("no-health");
}

// It is the last of the health figures to be read.
int nvmlDeviceGetRemappedRows(struct gpu *gpu, unsigned *corrected, unsigned *uncorrected, unsigned *is_pending,
                              unsigned *has_failed) {
    *corrected = 3;
    *uncorrected = *is_pending = has_damage(gpu, "remap", "remap-later");
    *has_failed = has_damage(gpu, "remap-failed", "remap-failed-later");
    const char *cue = getenv("FAKE_NVML_CUE");
    if (cue) close(open(cue, O_WRONLY | O_CREAT, 0600));
    return health("no-health");
}

int nvmlDeviceGetComputeMode(struct gpu *gpu, int *mode) {
    *mode = has_fault("exclusive") && is_faulty(gpu) ? 3 : 0;
    return health("no-health");
}

struct event {
    struct gpu *gpu;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

static struct event_set {
    struct gpu *gpu;
    size_t delivered; // how much of FAKE_NVML_XIDS
} event_set;

int nvmlEventSetCreate(struct event_set **set) {
    *set = &event_set;
    return 0;
}

int nvmlDeviceRegisterEvents(struct gpu *gpu, unsigned long long types, struct event_set *set) {
    if (has_fault("no-health")) return NOT_SUPPORTED;
    if (types & 8 && is_faulty(gpu)) set->gpu = gpu;
    return 0;
}

int nvmlEventSetWait_v2(struct event_set *set, struct event *event, unsigned milliseconds) {
    if (milliseconds) abort(); // the other readings must not wait for it
    const char *xids = getenv("FAKE_NVML_XIDS");
    if (!set->gpu || !xids || !xids[set->delivered] || !is_later()) return TIMEOUT;
    char *end;
    *event = (struct event){set->gpu, 8, strtoull(xids + set->delivered, &end, 10), ~0U, ~0U};
    set->delivered = (size_t)(end - xids) + (*end != '\0');
    return 0;
}

static int list_processes(struct gpu *gpu, unsigned *count, struct process *processes, bool is_asked_kind) {
    struct gpu_user users[MAX_USERS];
    int result = is_refused(gpu) ? NO_PERMISSION : health("no-processes");
    if (result) return result;
    unsigned room = *count;
    *count = is_asked_kind && !has_fault("empty-processes") ? (unsigned)gpu_users(index_of(gpu), users) : 0;
    if (is_asked_kind && part_of(gpu) == STRANGERS) {
        users[0] = (struct gpu_user){STRANGER_PID, STRANGERS_SIZE * gpu_total_bytes()};
        *count = 1;
    }
    if (*count > room) return TOO_SMALL;
    for (unsigned i = 0; i < *count; i++)
        processes[i] =
            (struct process){(unsigned)users[i].pid + (has_fault("host-pids") ? HOST_PID_OFFSET : 0),
                             has_fault("no-process-bytes") ? ~0ULL : (unsigned long long)users[i].bytes, ~0U, ~0U};
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct gpu *gpu, unsigned *count, struct process *processes) {
    return list_processes(gpu, count, processes, !has_fault("graphics") && !has_fault("mps"));
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(struct gpu *gpu, unsigned *count, struct process *processes) {
    return list_processes(gpu, count, processes, has_fault("mps"));
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(struct gpu *gpu, unsigned *count, struct process *processes) {
    return list_processes(gpu, count, processes, has_fault("graphics"));
}
