// JAX finds its GPU back end by dlsym("GetPjrtApi"), which returns a table of functions. It is given a copy of that
// table in which a few entries are ours.
#include <sched.h>
#include <string.h>

#include "preload/core/compose.h"
#include "preload/core/events.h"
#include "preload/core/hooks.h"
#include "preload/core/sites.h"
#include "preload/pjrt/pjrt.h"
#include "schema/names_jax.h"

static const struct pjrt_api *original;
static size_t function_count;
static struct pjrt_api wrapped;
static atomic_bool has_cuda_client;

struct pjrt_error *pjrt_call(enum pjrt_function_id function, void *arguments) {
    return original->functions[function](arguments);
}

bool pjrt_watching(void) {
    return atomic_load_explicit(&has_cuda_client, memory_order_relaxed) && session_slot();
}

void pjrt_error_destroy(struct pjrt_error *error) {
    struct pjrt_query query = {.header.size = sizeof query, .object = error};
    // This function and Error_Message return nothing.
    ((void (*)(void *))(void (*)(void))original->functions[PJRT_ERROR_DESTROY])(&query);
}

bool pjrt_ask(enum pjrt_function_id function, void *object, struct pjrt_query *answer) {
    if (!object || function >= function_count || !original->functions[function]) return false;
    *answer = (struct pjrt_query){.header.size = sizeof *answer, .object = object};
    if (function == PJRT_ERROR_MESSAGE) {
        ((void (*)(void *))(void (*)(void))original->functions[function])(answer);
        return true;
    }
    struct pjrt_error *error = pjrt_call(function, answer);
    if (error) pjrt_error_destroy(error);
    return !error;
}

static void report_version(const char *key, const char *before, const struct pjrt_api *api, const char *after) {
    char text[160] = "";
    compose(text, sizeof text, before);
    compose_number(text, sizeof text, api->major);
    compose(text, sizeof text, ".");
    compose_number(text, sizeof text, api->minor);
    compose(text, sizeof text, after);
    if (!hook_enter()) return;
    report_fact(key, text);
    hook_leave();
}

static bool is_cuda(void *client) {
    struct pjrt_query name;
    return pjrt_ask(PJRT_CLIENT_PLATFORM, client, &name) && name.text.length == strlen("cuda") &&
           !memcmp(name.text.start, "cuda", name.text.length);
}

static struct pjrt_error *client_create(void *arguments) {
    struct pjrt_error *error = pjrt_call(PJRT_CLIENT_CREATE, arguments);
    void *client = error ? NULL : pjrt_word(arguments, PJRT_CLIENT_CREATE_RESULT);
    if (!is_cuda(client)) return error;
    atomic_store(&has_cuda_client, true);
    report_version(FACT_JAX_PJRT_VERSION, "", original, "");
    pjrt_devices_add(client);
    return error;
}

static struct pjrt_error *client_destroy(void *arguments) {
    if (pjrt_watching()) pjrt_devices_remove(pjrt_word(arguments, 0));
    return pjrt_call(PJRT_CLIENT_DESTROY, arguments);
}

static struct pjrt_error *compile(enum pjrt_function_id function, void *arguments) {
    static struct counter count = {.name = METRIC_JAX_COMPILATIONS, .device = -1};
    static struct counter time = {.name = METRIC_JAX_COMPILE_NANOSECONDS, .device = -1};
    if (!pjrt_watching()) return pjrt_call(function, arguments);
    uint64_t start = now_nanoseconds();
    struct pjrt_error *error = pjrt_call(function, arguments);
    counter_add(&time, (int64_t)(now_nanoseconds() - start));
    if (!error && hook_enter()) {
        counter_add(&count, 1);
        site_add(site_here(SITE_COMPILATION, -1, PYTHON_STACK), 0, 1);
        hook_leave();
    }
    return pjrt_check_call(error);
}

static struct pjrt_error *make_buffer(enum pjrt_function_id function, size_t result, void *arguments) {
    struct pjrt_error *error = pjrt_call(function, arguments);
    if (!pjrt_watching()) return error;
    if (error) return pjrt_check_call(error);
    if (function == PJRT_BUFFER_DONATE || function == PJRT_BUFFER_BITCAST)
        pjrt_buffer_forget_if_donated(pjrt_word(arguments, 0));
    pjrt_buffer_made(pjrt_word(arguments, result));
    return NULL;
}

static struct pjrt_error *free_buffer(enum pjrt_function_id function, void *arguments) {
    if (pjrt_watching()) pjrt_buffer_forget(pjrt_word(arguments, 0));
    return pjrt_call(function, arguments);
}

static struct pjrt_error *allocate(enum pjrt_function_id function, void *arguments) {
    return pjrt_check_call(pjrt_call(function, arguments));
}

// X(function, what is done about it)
#define SIMPLE_HOOKS(X)                                                                              \
    X(PJRT_CLIENT_COMPILE, compile(function, arguments))                                             \
    X(PJRT_TOPOLOGY_COMPILE, compile(function, arguments))                                           \
    X(PJRT_PROGRAM_DESERIALIZE, compile(function, arguments))                                        \
    X(PJRT_BUFFER_FROM_HOST, make_buffer(function, PJRT_BUFFER_FROM_HOST_RESULT, arguments))         \
    X(PJRT_BUFFER_TO_DEVICE, make_buffer(function, PJRT_BUFFER_TO_DEVICE_RESULT, arguments))         \
    X(PJRT_BUFFER_TO_MEMORY, make_buffer(function, PJRT_BUFFER_TO_MEMORY_RESULT, arguments))         \
    X(PJRT_TRANSFER_BUFFER, make_buffer(function, PJRT_TRANSFER_BUFFER_RESULT, arguments))           \
    X(PJRT_BUFFER_UNINITIALIZED, make_buffer(function, PJRT_BUFFER_UNINITIALIZED_RESULT, arguments)) \
    X(PJRT_BUFFER_DONATE, make_buffer(function, PJRT_BUFFER_DONATE_RESULT, arguments))               \
    X(PJRT_BUFFER_BITCAST, make_buffer(function, PJRT_BUFFER_BITCAST_RESULT, arguments))             \
    X(PJRT_TRANSFER_CREATE, allocate(function, arguments))                                           \
    X(PJRT_BUFFER_DELETE, free_buffer(function, arguments))                                          \
    X(PJRT_BUFFER_DESTROY, free_buffer(function, arguments))

#define X(id, action)                                    \
    static struct pjrt_error *on_##id(void *arguments) { \
        const enum pjrt_function_id function = id;       \
        return action;                                   \
    }
SIMPLE_HOOKS(X)
#undef X

static const struct {
    enum pjrt_function_id function;
    pjrt_function *replacement;
} replacements[] = {{PJRT_CLIENT_CREATE, client_create},
                    {PJRT_CLIENT_DESTROY, client_destroy},
                    {PJRT_PROGRAM_EXECUTE, pjrt_hook_execute},
                    {PJRT_PROGRAM_DESTROY, pjrt_hook_program_destroy},
                    {PJRT_EVENT_ERROR, pjrt_hook_event_error},
                    {PJRT_EVENT_AWAIT, pjrt_hook_event_await},
                    {PJRT_EVENT_ON_READY, pjrt_hook_on_ready},
                    {PJRT_BUFFER_TO_HOST, pjrt_hook_buffer_to_host},
#define X(id, action) {id, on_##id},
                    SIMPLE_HOOKS(X)
#undef X
};

static bool is_known(const struct pjrt_api *api) {
    const size_t smallest = offsetof(struct pjrt_api, functions[PJRT_BUFFER_TO_MEMORY + 1]);
    return api->header.size >= smallest && api->header.size <= sizeof *api && api->major == PJRT_MAJOR &&
           api->minor >= PJRT_OLDEST_MINOR && api->functions[PJRT_ERROR_DESTROY];
}

static void wrap(const struct pjrt_api *api) {
    original = api;
    function_count = (api->header.size - offsetof(struct pjrt_api, functions)) / sizeof api->functions[0];
    memcpy(&wrapped, api, api->header.size);
    for (size_t i = 0; i < sizeof replacements / sizeof replacements[0]; i++) {
        pjrt_function **entry = &wrapped.functions[replacements[i].function];
        if (*entry) *entry = replacements[i].replacement;
    }
}

static const struct hook_family plugin = {0};

LOOKUP_HOOK(plugin, const struct pjrt_api *, GetPjrtApi, (void)) {
    enum { UNWRAPPED, WRAPPING, WRAPPED };
    static atomic_int state;
    const struct pjrt_api *api = REAL(GetPjrtApi)();
    if (!api || !session_slot()) return api;
    if (!is_known(api)) {
        report_version(FACT_JAX_NOT_CHECKED, "its plugin has a PJRT table of version ", api,
                       " that gpuwhy does not know, so only the pool as a whole is seen");
        return api;
    }
    if (atomic_compare_exchange_strong(&state, &(int){UNWRAPPED}, WRAPPING)) {
        wrap(api);
        atomic_store(&state, WRAPPED);
    }
    while (atomic_load(&state) != WRAPPED) sched_yield();
    return api == original ? &wrapped : api;
}
