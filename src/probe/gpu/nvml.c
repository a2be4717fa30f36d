#include "probe/gpu/nvml.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/strings.h"

enum { USUAL_PROCESSES = 64, MOST_PROCESSES = 4096 };

struct process_list_call {
    enum nvml_result (*function)(void *device, unsigned *count, void *entries);
    size_t entry_bytes;
};

static struct {
    enum nvml_result (*init)(void);
    enum nvml_result (*driver_version)(char *text, unsigned size);
    enum nvml_result (*cuda_version)(int *version);
    enum nvml_result (*count)(unsigned *count);
    enum nvml_result (*handle)(unsigned index, void **device);
    enum nvml_result (*uuid)(void *device, char *text, unsigned size);
    enum nvml_result (*name)(void *device, char *text, unsigned size);
    enum nvml_result (*capability)(void *device, int *major, int *minor);
    enum nvml_result (*mig_mode)(void *device, unsigned *current, unsigned *pending);
    enum nvml_result (*mig_count)(void *device, unsigned *count);
    enum nvml_result (*mig_handle)(void *device, unsigned index, void **part);
    enum nvml_result (*instance_id)(void *part, unsigned *id);
    enum nvml_result (*memory)(void *device, struct nvml_memory *memory);
    enum nvml_result (*memory_v2)(void *device, struct nvml_memory_v2 *memory);
    enum nvml_result (*utilization)(void *device, struct nvml_utilization *utilization);
    struct process_list_call compute, graphics, mps;
    void *devices[NVML_MOST_DEVICES];
    unsigned mig_parts[NVML_MOST_DEVICES]; // the most that each can have; 0 without MIG
} nvml;

void *nvml_handle(int device) {
    return nvml.devices[device];
}

const char *nvml_explain(enum nvml_result result) {
    switch (result) {
    case NVML_NOT_SUPPORTED:
        return "NVML does not offer it on this GPU or platform";
    case NVML_NO_PERMISSION:
        return "NVML refuses it to this user";
    case NVML_NO_DRIVER:
        return "the NVIDIA kernel driver is not loaded";
    case NVML_GPU_LOST:
        return "the GPU has fallen off the bus";
    case NVML_BLOCKED:
        return "the operating system blocks access to the GPU";
    case NVML_VERSION_MISMATCH:
        return "the NVIDIA libraries and the loaded kernel driver are of different versions";
    default:
        return "NVML returned an error";
    }
}

static void find_functions(void *library) {
    nvml.init = dlsym(library, "nvmlInit_v2");
    nvml.driver_version = dlsym(library, "nvmlSystemGetDriverVersion");
    nvml.cuda_version = dlsym(library, "nvmlSystemGetCudaDriverVersion"); // its _v2 would load the CUDA driver
    nvml.count = dlsym(library, "nvmlDeviceGetCount_v2");
    nvml.handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml.uuid = dlsym(library, "nvmlDeviceGetUUID");
    nvml.name = dlsym(library, "nvmlDeviceGetName");
    nvml.capability = dlsym(library, "nvmlDeviceGetCudaComputeCapability");
    nvml.mig_mode = dlsym(library, "nvmlDeviceGetMigMode");
    nvml.mig_count = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount");
    nvml.mig_handle = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex");
    nvml.instance_id = dlsym(library, "nvmlDeviceGetGpuInstanceId");
    nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    nvml.memory_v2 = dlsym(library, "nvmlDeviceGetMemoryInfo_v2");
    nvml.utilization = dlsym(library, "nvmlDeviceGetUtilizationRates");
}

// Some 535 drivers write longer entries than the later versions of the call promise, so they get the first version.
static struct process_list_call find_process_list(void *library, const char *kind, const char *driver) {
    static const char *const VERSIONS[] = {"", "_v3", "_v2", ""};
    for (size_t i = text_starts(driver, "535.") ? 0 : 1; i < COUNT_OF(VERSIONS); i++) {
        char name[NVML_TEXT_BYTES];
        snprintf(name, sizeof name, "nvmlDeviceGet%sRunningProcesses%s", kind, VERSIONS[i]);
        void *function = dlsym(library, name);
        if (function)
            return (struct process_list_call){function, *VERSIONS[i] ? NVML_ENTRY_V2_BYTES : NVML_ENTRY_V1_BYTES};
    }
    return (struct process_list_call){0};
}

static void describe(int index, struct gpu *gpu) {
    *gpu = (struct gpu){.total_bytes = NAN, .reserved_bytes = NAN};
    enum nvml_result found = NVML_CALL(handle, (unsigned)index, &nvml.devices[index]);
    gpu->is_lost = found == NVML_GPU_LOST;
    if (found != NVML_OK) return;
    void *device = nvml.devices[index];
    gpu->is_readable = true;
    gpu->is_exclusive = nvml_exclusive(index) > 0;
    if (NVML_CALL(uuid, device, gpu->uuid, sizeof gpu->uuid) != NVML_OK) gpu->uuid[0] = '\0';
    if (NVML_CALL(name, device, gpu->name, sizeof gpu->name) != NVML_OK) gpu->name[0] = '\0';
    int major = 0, minor = 0;
    if (NVML_CALL(capability, device, &major, &minor) == NVML_OK) gpu->compute_capability = major * 10 + minor;
    unsigned mig = 0, pending = 0;
    gpu->has_mig = NVML_CALL(mig_mode, device, &mig, &pending) == NVML_OK && mig;
    struct nvml_memory memory;
    enum nvml_result result = NVML_CALL(memory, device, &memory);
    if (result == NVML_OK && memory.total) gpu->total_bytes = (double)memory.total;
    if (gpu->has_mig) {
        if (NVML_CALL(mig_count, device, &nvml.mig_parts[index]) != NVML_OK) nvml.mig_parts[index] = 0;
        return; // the whole GPU's reserve is no instance's
    }
    // nvml.h gives this result for a GPU that is built into the processor.
    gpu->shares_host_memory = nvml.memory && result == NVML_NOT_SUPPORTED;
    if (gpu->shares_host_memory) gpu->total_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct nvml_memory_v2 detailed = {.version = NVML_MEMORY_VERSION_2};
    if (NVML_CALL(memory_v2, device, &detailed) == NVML_OK) gpu->reserved_bytes = (double)detailed.reserved;
}

void nvml_start(struct gpu_inventory *inventory) {
    *inventory = (struct gpu_inventory){0};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        inventory->problem = "no NVIDIA driver was found (libnvidia-ml.so.1 could not be loaded)";
        return;
    }
    find_functions(library);
    nvml_find_speed_functions(library);
    nvml_find_health_functions(library);
    unsigned count = 0;
    enum nvml_result result = nvml.init ? nvml.init() : NVML_NOT_SUPPORTED;
    if (result == NVML_OK) result = NVML_CALL(count, &count);
    if (result != NVML_OK) {
        inventory->problem = nvml_explain(result);
        return;
    }
    if (NVML_CALL(driver_version, inventory->driver, sizeof inventory->driver) != NVML_OK) inventory->driver[0] = '\0';
    if (NVML_CALL(cuda_version, &inventory->cuda_version) != NVML_OK) inventory->cuda_version = 0;
    nvml.compute = find_process_list(library, "Compute", inventory->driver);
    nvml.graphics = find_process_list(library, "Graphics", inventory->driver);
    nvml.mps = find_process_list(library, "MPSCompute", inventory->driver);
    inventory->count = count < NVML_MOST_DEVICES ? (int)count : NVML_MOST_DEVICES;
    for (int i = 0; i < inventory->count; i++) describe(i, &inventory->gpus[i]);
}

// A process that both computes and draws is in two lists, each time with all of its memory.
static void add_process(struct gpu_reading *reading, struct nvml_process_entry entry, bool is_graphics,
                        uint32_t instance) {
    if (entry.pid > INT_MAX) return;
    struct gpu_process *process = NULL;
    for (size_t i = 0; i < reading->processes.count; i++)
        if (reading->processes.items[i].pid == (int)entry.pid) process = &reading->processes.items[i];
    if (!process) {
        process = LIST_PUSH(&reading->processes);
        *process = (struct gpu_process){.pid = (int)entry.pid, .bytes = NAN};
    }
    if (entry.bytes != ULLONG_MAX) process->bytes = fmax(process->bytes, (double)entry.bytes);
    process->is_graphics |= is_graphics;
    process->instances |= instance;
}

static enum nvml_result add_processes(struct gpu_reading *reading, void *device, uint32_t instance,
                                      const struct process_list_call *call) {
    enum nvml_result result = call->function ? NVML_TOO_SMALL : NVML_NOT_SUPPORTED;
    for (unsigned room = USUAL_PROCESSES; result == NVML_TOO_SMALL && room <= MOST_PROCESSES; room *= 4) {
        char *entries = xcalloc(room, NVML_ENTRY_MOST_BYTES);
        unsigned count = room;
        result = call->function(device, &count, entries);
        for (unsigned i = 0; result == NVML_OK && i < count && i < room; i++) {
            struct nvml_process_entry entry;
            memcpy(&entry, entries + i * call->entry_bytes, sizeof entry);
            add_process(reading, entry, call == &nvml.graphics, instance);
        }
        free(entries);
    }
    return result;
}

static int largest_first(const void *left, const void *right) {
    double a = fmax(((const struct gpu_process *)left)->bytes, 0),
           b = fmax(((const struct gpu_process *)right)->bytes, 0);
    return (a < b) - (a > b);
}

static enum nvml_result read_memory(void *handle, struct gpu_memory *figures) {
    struct nvml_memory memory = {0};
    enum nvml_result result = NVML_CALL(memory, handle, &memory);
    if (result != NVML_OK) return result;
    if (!memory.total || memory.free > memory.total) return NVML_NOT_SUPPORTED;
    *figures = (struct gpu_memory){(double)memory.total, (double)(memory.total - memory.free)};
    return NVML_OK;
}

static enum nvml_result read_processes(void *handle, uint32_t instance, bool insists_on_mps,
                                       struct gpu_reading *reading) {
    size_t before = reading->processes.count;
    enum nvml_result result = add_processes(reading, handle, instance, &nvml.compute);
    if (insists_on_mps || reading->processes.count > before) add_processes(reading, handle, instance, &nvml.mps);
    add_processes(reading, handle, instance, &nvml.graphics);
    return result;
}

// A handle goes stale when its instance is destroyed, so it is asked for each time. Several may share one instance.
static void read_instances(int device, bool insists_on_mps, struct gpu_reading *reading) {
    for (unsigned i = 0; i < nvml.mig_parts[device] && i < NVML_MOST_INSTANCES; i++) {
        void *part = NULL;
        unsigned id = 0;
        if (NVML_CALL(mig_handle, nvml.devices[device], i, &part) != NVML_OK ||
            NVML_CALL(instance_id, part, &id) != NVML_OK || id >= NVML_MOST_INSTANCES ||
            read_memory(part, &reading->instances[id]) != NVML_OK)
            continue;
        enum nvml_result result = read_processes(part, 1U << id, insists_on_mps, reading);
        if (!reading->readable_instances || result == NVML_OK) reading->processes_result = result;
        reading->readable_instances |= 1U << id;
    }
}

void nvml_read(int device, bool insists_on_mps, struct gpu_reading *reading) {
    struct gpu_memory whole = {NAN, NAN};
    reading->memory_result = read_memory(nvml.devices[device], &whole);
    reading->used_bytes = whole.used_bytes;
    reading->processes.count = 0;
    reading->readable_instances = 0;
    read_instances(device, insists_on_mps, reading);
    if (!reading->readable_instances)
        reading->processes_result = read_processes(nvml.devices[device], 0, insists_on_mps, reading);
    if (reading->processes.count)
        qsort(reading->processes.items, reading->processes.count, sizeof(struct gpu_process), largest_first);
}

double nvml_utilization(int device) {
    struct nvml_utilization utilization;
    if (NVML_CALL(utilization, nvml.devices[device], &utilization) != NVML_OK || utilization.gpu > 100) return NAN;
    return utilization.gpu / 100.0;
}
