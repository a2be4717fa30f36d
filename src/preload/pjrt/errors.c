// Finds the pool's failures among the errors that the plugin hands to JAX: from a call, or later through an event.
#include <string.h>

#include "preload/pjrt/pjrt.h"

struct failure {
    uint64_t bytes; // 0 when the message gives none
    int ordinal;
};

struct text {
    const char *at, *end;
};

static bool skip_past(struct text *text, const char *phrase) {
    const char *found = memmem(text->at, (size_t)(text->end - text->at), phrase, strlen(phrase));
    if (found) text->at = found + strlen(phrase);
    return found != NULL;
}

static bool at_digit(const struct text *text) {
    return text->at < text->end && *text->at >= '0' && *text->at <= '9';
}

// "66573344024 bytes", "512B" or "851.61GiB"
static uint64_t read_size(struct text text) {
    double size = 0;
    while (at_digit(&text)) size = size * 10 + (*text.at++ - '0');
    if (text.at < text.end && *text.at == '.') {
        double weight = 1;
        for (text.at++; at_digit(&text); text.at++) size += (weight /= 10) * (*text.at - '0');
    }
    if (text.end - text.at >= 2 && text.at[1] == 'i') {
        static const char prefixes[] = "KMGTPE";
        const char *prefix = memchr(prefixes, *text.at, sizeof prefixes - 1);
        if (prefix) size *= (double)(UINT64_C(1) << 10 * (prefix - prefixes + 1));
    }
    return size < 0x1p64 ? (uint64_t)size : UINT64_MAX;
}

static int read_ordinal(struct text text) {
    if (!skip_past(&text, " on device ordinal ") && !skip_past(&text, " on device ")) return -1;
    return at_digit(&text) ? (int)(read_size(text) % WIRE_DEVICES) : -1;
}

// The code alone does not tell. A kernel that wants too much shared memory is RESOURCE_EXHAUSTED too, and the
// autotuner passes the allocator's message on under another code.
static bool read_failure(struct pjrt_error *error, struct failure *failure) {
    struct pjrt_query message, code;
    if (!pjrt_ask(PJRT_ERROR_MESSAGE, error, &message) || !message.text.start) return false;
    struct text text = {message.text.start, message.text.start + message.text.length};
    *failure = (struct failure){.ordinal = read_ordinal(text)};
    if (skip_past(&text, "memory while trying to allocate ") ||
        (skip_past(&text, "Failed to allocate request for ") && skip_past(&text, "("))) {
        failure->bytes = read_size(text);
        return true;
    }
    if (!pjrt_ask(PJRT_ERROR_CODE, error, &code) || code.number != PJRT_RESOURCE_EXHAUSTED) return false;
    if (skip_past(&text, "Out of memory allocating ")) failure->bytes = read_size(text);
    return failure->bytes || skip_past(&text, "Out of memory");
}

// One failure is handed out many times: by every event that waits for the result, and every program that uses it.
static _Atomic uint64_t reported_bytes = UINT64_MAX - 1;
static atomic_bool succeeded_since_report;
static THREAD_LOCAL uint32_t last_execution_site;

void pjrt_note_success(uint32_t site) {
    last_execution_site = site;
    if (!atomic_load_explicit(&succeeded_since_report, memory_order_relaxed))
        atomic_store(&succeeded_since_report, true);
}

static struct pjrt_error *check(struct pjrt_error *error, bool is_request, uint32_t site) {
    struct failure failure;
    if (!error || !pjrt_watching() || !read_failure(error, &failure)) return error;
    bool is_repeat = atomic_exchange(&reported_bytes, failure.bytes) == failure.bytes;
    if (is_repeat && !(is_request && atomic_load(&succeeded_since_report))) return error;
    atomic_store(&succeeded_since_report, false);
    pjrt_pool_report_failure(failure.ordinal, failure.bytes, site);
    return error;
}

struct pjrt_error *pjrt_check_call(struct pjrt_error *error) {
    return check(error, true, 0);
}

struct pjrt_error *pjrt_hook_event_error(void *arguments) {
    return check(pjrt_call(PJRT_EVENT_ERROR, arguments), false, last_execution_site);
}

struct pjrt_error *pjrt_hook_event_await(void *arguments) {
    return check(pjrt_call(PJRT_EVENT_AWAIT, arguments), false, last_execution_site);
}

struct pjrt_error *pjrt_hook_buffer_to_host(void *arguments) {
    return check(pjrt_call(PJRT_BUFFER_TO_HOST, arguments), false, last_execution_site);
}

// JAX asks to be called back for each execution as soon as it has started it. The call comes on one of the plugin's
// threads, which has no Python frames, so the execution's site waits here with JAX's own callback.
enum { MAX_WAITERS = 2048 };
static struct waiter {
    atomic_bool is_taken;
    uint32_t site;
    void (*callback)(struct pjrt_error *error, void *context);
    void *context;
} waiters[MAX_WAITERS];

static void on_ready(struct pjrt_error *error, void *context) {
    struct waiter *waiter = context;
    void (*callback)(struct pjrt_error *, void *) = waiter->callback;
    context = waiter->context;
    check(error, false, waiter->site);
    atomic_store_explicit(&waiter->is_taken, false, memory_order_release);
    callback(error, context);
}

struct pjrt_error *pjrt_hook_on_ready(void *arguments) {
    static atomic_uint next;
    struct pjrt_on_ready_arguments *request = arguments;
    struct waiter *waiter = &waiters[atomic_fetch_add_explicit(&next, 1, memory_order_relaxed) % MAX_WAITERS];
    if (!pjrt_watching() || request->header.size < sizeof *request ||
        atomic_exchange_explicit(&waiter->is_taken, true, memory_order_acquire))
        return pjrt_call(PJRT_EVENT_ON_READY, arguments);

    const struct pjrt_on_ready_arguments asked = *request;
    waiter->site = last_execution_site;
    waiter->callback = asked.callback;
    waiter->context = asked.context;
    request->callback = on_ready;
    request->context = waiter;
    struct pjrt_error *error = pjrt_call(PJRT_EVENT_ON_READY, arguments);
    *request = asked;
    if (error) atomic_store_explicit(&waiter->is_taken, false, memory_order_release);
    return error;
}
