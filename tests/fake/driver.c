// The fake driver's start-up, devices, contexts and look-up of functions.
#include "driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int visible[MAX_GPUS], visible_count;
static struct thing *primary[MAX_GPUS];
static __thread struct thing *context_stack[16];
static __thread int context_depth;

static struct thing *things, *freed_things;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// A rule is NAME[:CODE][@CALLS_BEFORE], and covers every version of the function.
static const char *rule_for(const char *variable, const char *function, long calls) {
    size_t length = strcspn(function, "_");
    for (const char *rule = getenv(variable); rule; rule = strchr(rule, ',')) {
        rule += *rule == ',';
        if (strcspn(rule, ":@,") != length || strncmp(rule, function, length) != 0) continue;
        const char *delay = rule + strcspn(rule, "@,");
        if (*delay != '@' || calls >= strtol(delay + 1, NULL, 10)) return rule + length;
    }
    return NULL;
}

int injected_error(const char *function, _Atomic long *calls) {
    long before = (*calls)++;
    if (rule_for("FAKE_CUDA_HANG", function, before)) hang();
    const char *rule = rule_for("FAKE_CUDA_FAIL", function, before);
    int error = rule ? (int)strtol(rule + 1, NULL, 10) : 0;
    const char *assertion = error == ASSERT ? getenv("FAKE_CUDA_ASSERT") : NULL;
    for (int thread = 0; assertion && thread < 32; thread++)
        fprintf(stderr, "%s: block: [0,0,0], thread: [%d,0,0] Assertion `index < size` failed.\n", assertion, thread);
    return error;
}

int thing_make(void *out, struct thing *context, int device, uint64_t bytes) {
    if (context) device = context->device;
    int gpu = gpu_of(device);
    if (!out) return INVALID_VALUE;
    if (gpu < 0) return INVALID_DEVICE;
    if (bytes > INT64_MAX || !gpu_take(gpu, (int64_t)bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_lock(&lock);
    struct thing *thing = freed_things; // the real driver hands the same addresses out again too
    if (thing) freed_things = thing->next;
    if (!thing && !(thing = malloc(sizeof *thing))) abort();
    *thing = (struct thing){things, context, gpu, device, .references = 1, .bytes = (int64_t)bytes};
    things = thing;
    pthread_mutex_unlock(&lock);
    *(void **)out = thing;
    return 0;
}

static void free_locked(struct thing **link) {
    struct thing *thing = *link;
    *link = thing->next;
    gpu_take(thing->gpu, -thing->bytes);
    if (thing->pool) pool_take_back(thing);
    free(thing->host);
    *thing = (struct thing){.next = freed_things};
    freed_things = thing;
}

int thing_release(void *handle) {
    pthread_mutex_lock(&lock);
    struct thing **link = &things;
    while (*link && *link != handle) link = &(*link)->next;
    bool found = *link != NULL;
    if (found && --(*link)->references == 0) free_locked(link);
    pthread_mutex_unlock(&lock);
    return found ? 0 : INVALID_HANDLE;
}

struct thing *thing_where(bool (*test)(const struct thing *thing, const void *argument), const void *argument) {
    pthread_mutex_lock(&lock);
    struct thing *thing = things;
    while (thing && !test(thing, argument)) thing = thing->next;
    pthread_mutex_unlock(&lock);
    return thing;
}

static int gpu_named(const char *name, size_t length) {
    char text[41];
    for (int gpu = 0; gpu < gpu_count(); gpu++) {
        gpu_uuid_text(gpu, text);
        if (length > strlen("GPU-") && strncmp(text, name, length) == 0) return gpu;
        if (length == 1 && *name == '0' + gpu) return gpu;
    }
    return -1;
}

int cuInit(unsigned flags) {
    ENTER;
    if (visible_count) return 0;
    const char *names = getenv("CUDA_VISIBLE_DEVICES");
    int count = 0;
    for (; !names && count < gpu_count(); count++) visible[count] = count;
    // As in the real driver, the list ends at its first entry that names no GPU.
    for (size_t length; names && *names && count < MAX_GPUS; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        if ((visible[count] = gpu_named(names, length)) < 0) break;
        count++;
    }
    visible_count = count;
    return count ? 0 : NO_DEVICE;
}

int gpu_of(int device) {
    return device >= 0 && device < visible_count ? visible[device] : -1;
}

static int check_device(int device) {
    if (!visible_count) return NOT_INITIALIZED;
    return gpu_of(device) < 0 ? INVALID_DEVICE : 0;
}

int cuDriverGetVersion(int *version) {
    *version = (int)setting("FAKE_CUDA_VERSION", 13000);
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = visible_count;
    return check_device(0);
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return check_device(ordinal);
}

int cuDeviceGetUuid(void *uuid, int device) {
    OR_RETURN(check_device(device));
    gpu_uuid(gpu_of(device), uuid);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = (size_t)gpu_total_bytes();
    return check_device(device);
}

struct thing *current_context(void) {
    struct thing *context = context_stack[context_depth];
    return context && context->references ? context : NULL;
}

static int make_context(void *out, int device) {
    OR_RETURN(check_device(device));
    return thing_make(out, NULL, device, (uint64_t)(setting("FAKE_CUDA_CONTEXT_MIB", 256) * MIB));
}

static int destroy_context(struct thing *context) {
    if (!context) return INVALID_CONTEXT;
    pthread_mutex_lock(&lock);
    bool found = false;
    for (struct thing **link = &things; *link;) {
        found |= *link == context;
        if (*link == context || (*link)->context == context)
            free_locked(link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
    return found ? 0 : INVALID_CONTEXT;
}

int cuCtxCreate_v2(CUhandle *context, unsigned flags, int device) {
    ENTER;
    OR_RETURN(make_context(context, device));
    return cuCtxSetCurrent(*context);
}

int cuCtxCreate_v3(CUhandle *context, void *affinities, int count, unsigned flags, int device) {
    return cuCtxCreate_v2(context, flags, device);
}

int cuCtxCreate_v4(CUhandle *context, void *options, unsigned flags, int device) {
    return cuCtxCreate_v2(context, flags, device);
}

int cuCtxDestroy_v2(CUhandle context) {
    ENTER;
    if (context == current_context()) cuCtxSetCurrent(NULL);
    return destroy_context(context);
}

int cuCtxAttach(CUhandle *context, unsigned flags) {
    ENTER_CONTEXT;
    current_context()->references++;
    return cuCtxGetCurrent(context);
}

int cuCtxDetach(CUhandle context) {
    ENTER_CONTEXT;
    return current_context()->references > 1 ? thing_release(context) : cuCtxDestroy_v2(context);
}

int cuGreenCtxCreate(CUhandle *green, void *resources, int device, unsigned flags) {
    return thing_make(green, NULL, device, 0);
}

int cuCtxGetCurrent(CUhandle *context) {
    *context = current_context();
    return check_device(0);
}

int cuCtxSetCurrent(CUhandle context) {
    context_stack[context_depth] = context;
    return 0;
}

int cuCtxPushCurrent_v2(CUhandle context) {
    if (context_depth + 1 == sizeof context_stack / sizeof context_stack[0]) return INVALID_VALUE;
    context_stack[++context_depth] = context;
    return 0;
}

int cuCtxPopCurrent_v2(CUhandle *context) {
    if (context) *context = context_stack[context_depth];
    context_stack[context_depth] = NULL;
    if (context_depth) context_depth--;
    return 0;
}

int cuCtxGetDevice(int *device) {
    if (!current_context()) return INVALID_CONTEXT;
    *device = current_context()->device;
    return 0;
}

int cuDevicePrimaryCtxRetain(CUhandle *context, int device) {
    static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
    ENTER;
    OR_RETURN(check_device(device));
    pthread_mutex_lock(&primary_lock);
    if (primary[device]) primary[device]->references++;
    int result = primary[device] ? 0 : make_context((void *)&primary[device], device);
    *context = primary[device];
    pthread_mutex_unlock(&primary_lock);
    return result;
}

int cuDevicePrimaryCtxReset_v2(int device) {
    OR_RETURN(check_device(device));
    destroy_context(primary[device]);
    primary[device] = NULL;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    OR_RETURN(check_device(device));
    if (!primary[device]) return INVALID_CONTEXT;
    return primary[device]->references > 1 ? thing_release(primary[device]) : cuDevicePrimaryCtxReset_v2(device);
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    OR_RETURN(check_device(device));
    *flags = 0;
    *active = primary[device] != NULL;
    return 0;
}

// The newest version that the caller knows, and its per-thread twin if that is asked for.
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
    static const struct {
        const char *name, *suffix;
        int version;
        void *function;
    } functions[] = {
#define X(name, suffix, version, parameters) {#name, #suffix, version, (void *)name##suffix},
        CUDA_FUNCTIONS(X)
#undef X
    };
    if (!name || !function) return INVALID_VALUE;
    *function = NULL;
    for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++) {
        bool is_wanted =
            strcmp(functions[i].suffix, "_ptsz") != 0 || flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        if (is_wanted && functions[i].version <= version && !strcmp(functions[i].name, name))
            *function = functions[i].function;
    }
    if (status) *status = !*function;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    OR_RETURN(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? 0 : NOT_FOUND;
}
