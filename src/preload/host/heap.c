// The malloc family. These run before any constructor and in every allocation, so the common path is a subtraction or
// a look at the filter, and then the next allocator.
#include "preload/host/heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "preload/core/events.h"
#include "preload/core/last_look.h"
#include "preload/core/sites.h"
#include "preload/host/limits.h"
#include "preload/host/python_objects.h"

THREAD_LOCAL struct countdown heap_countdown;
struct sample_set heap_samples;

#define ALLOCATOR_FUNCTIONS(X) \
    X(free) X(malloc) X(calloc) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc)

// Each pointer starts at a function that finds them all, so the common path has no test for being ready.
#define X(name) static __typeof__(name) first_##name, *_Atomic real_##name = first_##name;
ALLOCATOR_FUNCTIONS(X)
#undef X

#define FORWARD(name) atomic_load_explicit(&real_##name, memory_order_relaxed)

// False inside the look-up itself. Before glibc 2.34 dlsym calls calloc, and does without when it gets nothing.
static bool find_allocator(void) {
    static THREAD_LOCAL volatile bool finding;
    if (finding) return false;
    finding = true;
    int saved = errno;
#define X(name) atomic_store(&real_##name, (__typeof__(&(name)))real_dlsym(RTLD_NEXT, #name));
    ALLOCATOR_FUNCTIONS(X)
#undef X
    errno = saved;
    finding = false;
    return true;
}

#define FIRST(type, name, parameters, arguments, failure)            \
    static type first_##name parameters {                            \
        return find_allocator() ? FORWARD(name) arguments : failure; \
    }

FIRST(void *, malloc, (size_t size), (size), NULL)
FIRST(void *, calloc, (size_t count, size_t size), (count, size), NULL)
FIRST(void *, realloc, (void *block, size_t size), (block, size), NULL)
FIRST(int, posix_memalign, (void **block, size_t alignment, size_t size), (block, alignment, size), ENOMEM)
FIRST(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
FIRST(void *, memalign, (size_t alignment, size_t size), (alignment, size), NULL)
FIRST(void *, valloc, (size_t size), (size), NULL)
FIRST(void *, pvalloc, (size_t size), (size), NULL)

static void first_free(void *block) {
    if (find_allocator()) FORWARD(free)(block);
}

void heap_note_failure(const char *name, size_t size) {
    // A job that retries in a loop must not flood the ring of events.
    enum { ALWAYS_SENT = 4, PAUSE_NANOSECONDS = 50000000 };
    static _Atomic uint64_t failures, last_sent;
    if (!hook_enter()) return;
    uint64_t now = now_nanoseconds();
    if (atomic_fetch_add(&failures, 1) < ALWAYS_SENT || now - atomic_load(&last_sent) > PAUSE_NANOSECONDS) {
        atomic_store(&last_sent, now);
        report_event(&(struct event){.kind = "allocation-failed",
                                     .name = name,
                                     .site = site_here(SITE_CALL, -1, BOTH_STACKS),
                                     .device = -1,
                                     .target = address_space_limit(),
                                     .bytes = size});
        last_look_arm();
    }
    hook_leave();
}

__attribute__((noinline, cold)) static void *failed(const char *name, size_t size) {
    if (size && errno == ENOMEM) heap_note_failure(name, size);
    return NULL;
}

static void *checked_malloc(size_t size) {
    void *block = FORWARD(malloc)(size);
    return LIKELY(block) ? block : failed("malloc", size);
}

// Jumping to the next malloc is cheaper than calling it, but its result goes unseen. A small request can only fail
// in a process that has a limit or has been growing, so the result is checked in those.
static __typeof__(malloc) *_Atomic passing_malloc = checked_malloc;

static void choose_passing_malloc(void) {
    bool may_fail = is_requested(REQUEST_MORE_SAMPLES) || address_space_limit();
    __typeof__(malloc) *choice = may_fail ? checked_malloc : FORWARD(malloc);
    if (passing_malloc != choice) passing_malloc = choice;
}

// A tiny block takes several times its size. These are glibc's figures, and near enough for other allocators.
static uint64_t with_overhead(uint64_t bytes, size_t size) {
    enum { SMALLEST_CHUNK = 32, CHUNK_ALIGNMENT = 16, HEADER = 8, NEGLIGIBLE_FROM = 1024 };
    if (size >= NEGLIGIBLE_FROM) return bytes;
    size_t chunk = (size + HEADER + CHUNK_ALIGNMENT - 1) / CHUNK_ALIGNMENT * CHUNK_ALIGNMENT;
    return bytes * (chunk < SMALLEST_CHUNK ? SMALLEST_CHUNK : chunk) / size;
}

void heap_note(void *block, size_t size, uint64_t weight, uintptr_t caller) {
    if (!weight || !hook_enter()) return;
    struct origin origin = origin_here(caller);
    uint64_t factor = thinning_factor(origin, size, atomic_load(&heap_samples.count));
    if (factor) {
        choose_passing_malloc();
        enum stacks large = size >= LARGE_SAMPLE_BYTES ? EVEN_IF_RARE : 0;
        // Inside the interpreter, native frames say nothing that the Python ones do not.
        uint32_t site = origin.python && python_holds(caller) ? site_here(SITE_PYTHON_OBJECTS, -1, PYTHON_STACK | large)
                                                              : site_here(SITE_HEAP, -1, BOTH_STACKS | large);
        samples_add(&heap_samples, (struct object){.key = (uintptr_t)block,
                                                   .bytes = (int64_t)with_overhead(weight * factor, size),
                                                   .site = site,
                                                   .space = SPACE_HEAP});
    }
    hook_leave();
}

__attribute__((noinline)) static void *sampled_malloc(size_t size, uintptr_t caller) {
    uint64_t weight = countdown_weight(&heap_countdown, size);
    void *block = checked_malloc(size);
    if (block) heap_note(block, size, weight, caller);
    return block;
}

EXPORT void *malloc(size_t size) {
    if (!countdown_passes(&heap_countdown, size)) return sampled_malloc(size, CALLER);
    return atomic_load_explicit(&passing_malloc, memory_order_relaxed)(size);
}

// The weight is taken before the real call, which may allocate or throw.
#define RETURN_NOTED(name, size, call)                         \
    if (countdown_passes(&heap_countdown, size)) {             \
        void *passed = call;                                   \
        return LIKELY(passed) ? passed : failed(#name, size);  \
    }                                                          \
    uint64_t weight = countdown_weight(&heap_countdown, size); \
    void *made = call;                                         \
    if (!made) return failed(#name, size);                     \
    heap_note(made, size, weight, CALLER);                     \
    return made

EXPORT void *calloc(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    RETURN_NOTED(calloc, total, FORWARD(calloc)(count, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    RETURN_NOTED(aligned_alloc, size, FORWARD(aligned_alloc)(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size) {
    RETURN_NOTED(memalign, size, FORWARD(memalign)(alignment, size));
}

EXPORT void *valloc(size_t size) {
    RETURN_NOTED(valloc, size, FORWARD(valloc)(size));
}

EXPORT void *pvalloc(size_t size) {
    RETURN_NOTED(pvalloc, size, FORWARD(pvalloc)(size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    uint64_t weight = countdown_passes(&heap_countdown, size) ? 0 : countdown_weight(&heap_countdown, size);
    int error = FORWARD(posix_memalign)(block, alignment, size);
    if (UNLIKELY(error == ENOMEM)) heap_note_failure("posix_memalign", size);
    if (UNLIKELY(weight) && !error) heap_note(*block, size, weight, CALLER);
    return error;
}

// A large buffer that grows a little at a time stays sampled, at its true size. Thinning would make it come and go.
static bool carry_over(struct object old, void *block, size_t size, uint64_t weight) {
    if (weight != size || (uint64_t)old.bytes < size - size / 8 || !hook_enter()) return false;
    old.key = (uintptr_t)block;
    old.bytes = (int64_t)size;
    samples_add(&heap_samples, old);
    hook_leave();
    return true;
}

// Otherwise it counts as a free and a new block, so a growing buffer belongs to the line that grew it last.
EXPORT void *realloc(void *block, size_t size) {
    struct object old;
    bool was_sampled = samples_may_hold(&heap_samples, block) && samples_remove(&heap_samples, SPACE_HEAP, block, &old);
    uint64_t weight = countdown_passes(&heap_countdown, size) ? 0 : countdown_weight(&heap_countdown, size);
    void *made = FORWARD(realloc)(block, size);
    if (UNLIKELY(!made)) {
        if (was_sampled && size) samples_restore(&heap_samples, old);
        return failed("realloc", size);
    }
    if (UNLIKELY(weight) && !(was_sampled && carry_over(old, made, size, weight)))
        heap_note(made, size, weight, CALLER);
    return made;
}

__attribute__((noinline, cold)) static void free_sampled(void *block) {
    samples_remove(&heap_samples, SPACE_HEAP, block, NULL);
    FORWARD(free)(block);
}

EXPORT void free(void *block) {
    if (samples_may_hold(&heap_samples, block))
        free_sampled(block);
    else
        FORWARD(free)(block);
}

struct extent heap_allocator(void) {
    if (FORWARD(malloc) == first_malloc) find_allocator();
    return extent_of_module((const void *)FORWARD(malloc));
}

// The plain names would bind to the job's own malloc where it has one, which may be the very code that is asking.
#define X(name)                            \
    __asm__(".set own_" #name ", " #name); \
    extern __typeof__(name) own_##name __attribute__((visibility("hidden")));
ALLOCATOR_FUNCTIONS(X)
#undef X

void *heap_wrap(const char *name, void *real) {
#define X(function) \
    if (real == (void *)FORWARD(function) && strcmp(name, #function) == 0) return (void *)own_##function;
    ALLOCATOR_FUNCTIONS(X)
#undef X
    return real;
}

bool heap_wraps(const char *name) {
#define X(function) \
    if (name && strcmp(name, #function) == 0) return true;
    ALLOCATOR_FUNCTIONS(X)
#undef X
    return false;
}

static void forget_parent(void) {
    samples_wipe(&heap_samples);
}

__attribute__((constructor)) static void prepare_heap(void) {
    session_on_fork(forget_parent);
}
