#include "preload/host/python_objects.h"

#include "preload/core/sites.h"
#include "preload/host/samples.h"
#include "preload/host/sampling.h"

// CPython's PyMemAllocatorEx, PyMemAllocatorDomain and pymalloc's limits; the same from 3.8 to 3.15.
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};
enum { DOMAIN_MEMORY = 1, DOMAIN_OBJECT = 2 };
enum { LARGEST_SMALL_OBJECT = 512, OBJECT_ALIGNMENT = 16, OLD_ARENA_BYTES = 256 << 10, ARENA_BYTES = 1 << 20 };

static struct extent interpreter;
static void (*get_allocator)(int domain, struct allocator *allocator);
static void (*set_allocator)(int domain, struct allocator *allocator);

static struct allocator pymalloc;
static struct sample_set samples;
static THREAD_LOCAL struct countdown countdown;
static atomic_flag switching = ATOMIC_FLAG_INIT; // interpreters may each have a GIL of their own

static void stop_sampling(void);

static void *noted(void *block, size_t size) {
    uint64_t weight = countdown_weight(&countdown, size);
    if (!is_requested(REQUEST_PYTHON_OBJECTS)) {
        stop_sampling();
        return block;
    }
    // A larger object came from malloc, which has had its own chance to sample it.
    if (!block || !weight || size > LARGEST_SMALL_OBJECT || !hook_enter()) return block;
    uint64_t factor = thinning_factor(origin_here(0), 0, atomic_load(&samples.count));
    size_t rounded = (size + OBJECT_ALIGNMENT - 1) / OBJECT_ALIGNMENT * OBJECT_ALIGNMENT;
    if (factor)
        samples_add(&samples, (struct object){.key = (uintptr_t)block,
                                              .bytes = (int64_t)(weight * factor * rounded / size),
                                              .owner = (uintptr_t)&samples,
                                              .site = site_here(SITE_PYTHON_OBJECTS, -1, PYTHON_STACK),
                                              .space = SPACE_PYTHON_OBJECT});
    hook_leave();
    return block;
}

__attribute__((noinline, cold)) static void *malloc_sampled(void *context, size_t size) {
    return noted(pymalloc.malloc(context, size), size);
}

__attribute__((noinline, cold)) static void free_sampled(void *context, void *block) {
    samples_remove(&samples, SPACE_PYTHON_OBJECT, block, NULL);
    pymalloc.free(context, block);
}

static void *object_malloc(void *context, size_t size) {
    return countdown_passes(&countdown, size) ? pymalloc.malloc(context, size) : malloc_sampled(context, size);
}

static void *object_calloc(void *context, size_t count, size_t size) {
    void *block = pymalloc.calloc(context, count, size);
    return countdown_passes(&countdown, count * size) ? block : noted(block, count * size);
}

static void *object_realloc(void *context, void *block, size_t size) {
    if (samples_may_hold(&samples, block)) samples_remove(&samples, SPACE_PYTHON_OBJECT, block, NULL);
    void *made = pymalloc.realloc(context, block, size);
    return countdown_passes(&countdown, size) ? made : noted(made, size);
}

static void object_free(void *context, void *block) {
    if (samples_may_hold(&samples, block))
        free_sampled(context, block);
    else
        pymalloc.free(context, block);
}

// Whether both domains have this allocator and nothing on top. tracemalloc and the debug hooks have a context.
static bool is_installed(void *(*malloc_function)(void *, size_t)) {
    struct allocator memory, object;
    get_allocator(DOMAIN_MEMORY, &memory);
    get_allocator(DOMAIN_OBJECT, &object);
    return !memory.context && !object.context && memory.malloc == malloc_function && object.malloc == malloc_function;
}

// Either allocator can free the other's blocks, and neither has a context, so a thread may see any mix of the two.
static void install(struct allocator allocator) {
    set_allocator(DOMAIN_MEMORY, &allocator);
    set_allocator(DOMAIN_OBJECT, &allocator);
}

static void stop_sampling(void) {
    if (atomic_flag_test_and_set(&switching)) return;
    if (is_installed(object_malloc)) {
        install(pymalloc);
        if (hook_enter()) { // their frees will go unseen from here on
            objects_remove_owned((uintptr_t)&samples);
            samples_wipe(&samples);
            hook_leave();
        }
    }
    atomic_flag_clear(&switching);
}

void python_note_arena(void) {
    if (!is_requested(REQUEST_PYTHON_OBJECTS) || atomic_flag_test_and_set(&switching)) return;
    if (!pymalloc.malloc) {
        struct allocator current;
        get_allocator(DOMAIN_OBJECT, &current);
        if (is_installed(current.malloc)) pymalloc = current;
    }
    if (pymalloc.malloc && is_installed(pymalloc.malloc))
        install((struct allocator){NULL, object_malloc, object_calloc, object_realloc, object_free});
    atomic_flag_clear(&switching);
}

bool python_holds(uintptr_t address) {
    return extent_holds(interpreter, address);
}

bool python_is_arena(uintptr_t caller, size_t size) {
    return set_allocator && (size == ARENA_BYTES || size == OLD_ARENA_BYTES) && python_holds(caller);
}

static void forget_parent(void) {
    samples_wipe(&samples);
    atomic_flag_clear(&switching);
}

__attribute__((constructor)) static void prepare_python_objects(void) {
    get_allocator = (__typeof__(get_allocator))optional_symbol(RTLD_DEFAULT, "PyMem_GetAllocator");
    if (!get_allocator) return;
    interpreter = extent_of_module((const void *)get_allocator);
    bool is_free_threaded = optional_symbol(RTLD_DEFAULT, "_Py_DecRefShared"); // its allocator must stay as it is
    if (!is_free_threaded)
        set_allocator = (__typeof__(set_allocator))optional_symbol(RTLD_DEFAULT, "PyMem_SetAllocator");
    session_on_fork(forget_parent);
}
