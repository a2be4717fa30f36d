// A fake PJRT plugin over the fake driver. Like JAX's, it reserves 75% of each GPU and serves buffers from that.
// It knows the ABI only as words after each struct's header, and shares no declaration with the hooks.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fake_cuda.h"

typedef uintptr_t word;
enum { FUNCTION_COUNT = 138, MAX_DEVICES = 8, MAX_OUTPUTS = 64, INVALID_ARGUMENT = 3, RESOURCE_EXHAUSTED = 8 };

struct arguments {
    size_t size;
    void *extension;
    word at[];
};
#define POINTER(place) ((void *)arguments->at[place])

struct error {
    int code;
    char text[128];
};

static struct device {
    int ordinal;
    CUhandle context;
    int64_t in_use, peak, limit;
} devices[MAX_DEVICES], *device_list[MAX_DEVICES];
static int device_count;

struct buffer {
    struct device *device;
    const char *memory;
    int64_t bytes, bytes_held;
    bool is_deleted;
};

// Its source is the argument that it donates (or -1), then the bytes of each output.
struct program {
    long donated, output_count, output_bytes[MAX_OUTPUTS];
};

struct event {
    bool is_ready;
    struct error error;
    void (*callback)(struct error *error, void *context);
    void *context;
};

static const char *option(const char *name, const char *otherwise) {
    return getenv(name) ? getenv(name) : otherwise;
}

static void *copy_of(const void *value, size_t bytes) {
    void *copy = malloc(bytes);
    if (!copy) abort();
    return memcpy(copy, value, bytes);
}
#define NEW(type, ...) ((type *)copy_of(&(type){__VA_ARGS__}, sizeof(type)))

static struct error *make_buffer(struct device *device, const char *memory, int64_t bytes, word *out) {
    struct buffer *buffer = NEW(struct buffer, device, memory, bytes, 0, false);
    *out = (word)buffer;
    if (strcmp(memory, "device") != 0) return NULL;
    if (device->in_use + bytes > device->limit) {
        struct error *error = NEW(struct error, .code = RESOURCE_EXHAUSTED);
        snprintf(error->text, sizeof error->text, "Out of memory while trying to allocate %.2fMiB on device %d.",
                 (double)bytes / (1 << 20), device->ordinal);
        return error;
    }
    device->in_use += buffer->bytes_held = bytes;
    if (device->in_use > device->peak) device->peak = device->in_use;
    return NULL;
}

static void delete_buffer(struct buffer *buffer) {
    buffer->device->in_use -= buffer->bytes_held;
    buffer->bytes_held = 0;
    buffer->is_deleted = true;
}

static struct error *client_create(struct arguments *arguments) {
    if (cuInit(0) || cuDeviceGetCount(&device_count)) return NEW(struct error, INVALID_ARGUMENT, "no GPU");
    for (int i = 0; i < device_count; i++) {
        size_t total;
        CUdeviceptr pool;
        fake_start(i);
        cuMemGetInfo_v2(NULL, &total);
        devices[i] = (struct device){.ordinal = i, .limit = (int64_t)(total / 4 * 3)};
        cuCtxGetCurrent(&devices[i].context);
        if (cuMemCreate(&pool, total / 4 * 3, &(CUmemAllocationProp){1, 0, CU_MEM_LOCATION_TYPE_DEVICE, i, {0}}, 0))
            return NEW(struct error, RESOURCE_EXHAUSTED, "CUDA_ERROR_OUT_OF_MEMORY");
        device_list[i] = &devices[i];
    }
    arguments->at[6] = (word)devices;
    return NULL;
}

static struct error *compile(struct arguments *arguments) {
    struct program *program = NEW(struct program, 0);
    char *text = (char *)((struct arguments *)POINTER(1))->at[0];
    for (program->donated = strtol(text, &text, 10); *text && program->output_count < MAX_OUTPUTS;)
        program->output_bytes[program->output_count++] = strtol(text, &text, 10);
    usleep((useconds_t)strtol(option("FAKE_PJRT_COMPILE_MS", "1"), NULL, 10) * 1000);
    arguments->at[4] = (word)program;
    return NULL;
}

static struct error *execute(struct arguments *arguments) {
    const struct program *program = POINTER(0);
    struct buffer ***inputs = POINTER(2);
    word **outputs = POINTER(5);
    struct event **completions = POINTER(6);
    const char *failure = option("FAKE_PJRT_FAILURE", "call");
    for (word i = 0; i < arguments->at[3]; i++) {
        struct device *device = arguments->at[4] ? inputs[i][0]->device : devices;
        struct error *error = NULL;
        if (program->donated >= 0) delete_buffer(inputs[i][program->donated]);
        for (long output = 0; output < program->output_count; output++) {
            free(error);
            error = make_buffer(device, "device", program->output_bytes[output], &outputs[i][output]);
            if (error && !strcmp(failure, "call")) return error;
        }
        cuCtxSetCurrent(device->context);
        fake_launch(NULL, (unsigned)strtol(option("FAKE_PJRT_EXECUTE_US", "100"), NULL, 10), NULL);
        completions[i] = NEW(struct event, .is_ready = error && !strcmp(failure, "event"));
        if (error) completions[i]->error = *error;
        free(error);
    }
    return NULL;
}

static struct error *error_of(const struct event *event) {
    return event->error.code ? copy_of(&event->error, sizeof event->error) : NULL;
}

static void *call_back(void *argument) {
    struct event *event = argument;
    event->callback(error_of(event), event->context);
    return NULL;
}

// A late failure comes on a thread of the plugin's own.
static struct error *on_ready(struct arguments *arguments) {
    struct event *event = POINTER(0);
    event->callback = (void (*)(struct error *, void *))arguments->at[1];
    event->context = POINTER(2);
    pthread_t thread;
    if (!event->error.code || event->is_ready)
        call_back(event);
    else if (!pthread_create(&thread, NULL, call_back, event))
        pthread_join(thread, NULL);
    return NULL;
}

static struct error *statistics(struct arguments *arguments) {
    enum { IN_USE = 1, PEAK = 2, LIMIT = 8, POOL = 18, WORDS = 24 };
    const struct device *device = POINTER(0);
    if (arguments->size < sizeof *arguments + WORDS * sizeof(word))
        return NEW(struct error, INVALID_ARGUMENT, "too short");
    arguments->at[IN_USE] = (word)device->in_use;
    arguments->at[PEAK] = (word)device->peak;
    arguments->at[LIMIT] = arguments->at[POOL] = (word)device->limit;
    arguments->at[PEAK + 1] = arguments->at[LIMIT + 1] = arguments->at[POOL + 1] = true;
    return NULL;
}

#define DOES(name, ...)                                      \
    static struct error *name(struct arguments *arguments) { \
        __VA_ARGS__;                                         \
        return NULL;                                         \
    }
#define ANSWERS(name, type, answer) \
    DOES(name, const type *object = POINTER(0); (void)object; arguments->at[1] = (word)(answer))
#define ANSWERS_TEXT(name, type, text)                                                         \
    DOES(name, const type *object = POINTER(0); (void)object; arguments->at[1] = (word)(text); \
         arguments->at[2] = strlen(text))
#define FAILS(name, result)                                  \
    static struct error *name(struct arguments *arguments) { \
        return result;                                       \
    }
#define SOURCE ((struct buffer *)POINTER(0))

// clang-format off
DOES(destroy, free(POINTER(0)))
DOES(nothing, (void)arguments)
DOES(list_devices, arguments->at[1] = (word)device_list; arguments->at[2] = (word)device_count)
DOES(buffer_delete, delete_buffer(SOURCE))
DOES(buffer_destroy, delete_buffer(SOURCE); free(SOURCE))
DOES(event_await, cuCtxSynchronize(); return error_of(POINTER(0)))
ANSWERS_TEXT(error_message, struct error, object->text)
ANSWERS_TEXT(platform_name, void, option("FAKE_PJRT_PLATFORM", "cuda"))
ANSWERS_TEXT(memory_kind, char, object)
ANSWERS(error_code, struct error, object->code)
ANSWERS(event_is_ready, struct event, object->is_ready)
ANSWERS(device_ordinal, struct device, object->ordinal)
ANSWERS(executable, struct program, copy_of(object, sizeof *object))
ANSWERS(output_count, struct program, object->output_count)
ANSWERS(buffer_bytes, struct buffer, object->bytes)
ANSWERS(buffer_device, struct buffer, object->device)
ANSWERS(buffer_memory, struct buffer, object->memory)
ANSWERS(buffer_is_deleted, struct buffer, object->is_deleted)
FAILS(event_error, error_of(POINTER(0)))
FAILS(from_host, make_buffer(POINTER(8), "device", *(int64_t *)POINTER(3), &arguments->at[12]))
FAILS(to_device, make_buffer(POINTER(1), "device", SOURCE->bytes, &arguments->at[2]))
FAILS(to_memory, make_buffer(SOURCE->device, POINTER(1), SOURCE->bytes, &arguments->at[2]))

static struct {
    size_t size;
    void *extension;
    size_t version_size;
    void *version_extension;
    int major, minor;
    struct error *(*functions[FUNCTION_COUNT])(struct arguments *);
} api = {.version_size = 24, .functions = {
    [0] = destroy, [1] = error_message, [2] = error_code, [5] = destroy, [6] = event_is_ready, [7] = event_error,
    [8] = event_await, [9] = on_ready, [10] = client_create, [11] = nothing, [12] = platform_name, [16] = list_devices,
    [20] = compile, [22] = from_host, [31] = device_ordinal, [34] = statistics, [36] = memory_kind, [40] = destroy,
    [44] = output_count, [50] = destroy, [51] = executable, [55] = execute, [58] = buffer_destroy, [64] = buffer_bytes,
    [65] = buffer_device, [66] = buffer_memory, [67] = buffer_delete, [68] = buffer_is_deleted, [69] = to_device,
    [92] = to_memory}};
// clang-format on

__attribute__((visibility("default"))) const void *GetPjrtApi(void) {
    char *minor;
    api.major = (int)strtol(option("FAKE_PJRT_VERSION", "0.115"), &minor, 10);
    api.minor = (int)strtol(minor + 1, NULL, 10);
    size_t count = strtoul(option("FAKE_PJRT_FUNCTIONS", "138"), NULL, 10);
    api.size = sizeof api - sizeof api.functions + count * sizeof api.functions[0];
    return &api;
}
