// mmap, munmap and mremap: anonymous and shared memory from outside malloc, and Python's arenas.
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/events.h"
#include "preload/core/python_stack.h"
#include "preload/core/sites.h"
#include "preload/host/heap.h"
#include "preload/host/python_objects.h"
#include "preload/host/ranges.h"
#include "preload/host/segments.h"

enum { GET_SEALS = 1034, REMAP_KEEPS_OLD = 4 }; // F_GET_SEALS and MREMAP_DONTUNMAP, which old headers lack

// NULL until the constructor has run. An allocator that is starting up calls these, and a look-up could call it back.
static __typeof__(mmap) *next_mmap;
static __typeof__(munmap) *next_munmap;
static __typeof__(mremap) *next_mremap;
static struct extent hooked_allocator, own_allocator; // behind our malloc; in front of it, in the job's executable
static size_t page_bytes;

static uintptr_t end_of(const void *start, size_t size) {
    return (uintptr_t)start + (size + page_bytes - 1) / page_bytes * page_bytes;
}

// Only files in memory have seals. Unlike fstatfs, asking for them never waits for a file server.
static bool is_in_memory(int file) {
    return fcntl(file, GET_SEALS) >= 0;
}

// SITE_CALL for what takes no memory of its own: a reservation, a file, a device, or the inside of malloc.
static enum site_kind kind_of(size_t size, int protection, int flags, int file, uintptr_t caller) {
    if (protection == PROT_NONE || extent_holds(hooked_allocator, caller)) return SITE_CALL;
    if (flags & MAP_SHARED) return (flags & MAP_ANONYMOUS) || is_in_memory(file) ? SITE_SHARED_MEMORY : SITE_CALL;
    if (!(flags & MAP_ANONYMOUS)) return SITE_CALL;
    return python_is_arena(caller, size) ? SITE_PYTHON_ARENA : SITE_MAPPING;
}

static uint32_t note_mapping(void *start, size_t size, enum site_kind kind, uintptr_t caller) {
    struct range range = {(uintptr_t)start, end_of(start, size), .factor = 1, .is_arena = kind == SITE_PYTHON_ARENA};
    // The job's own malloc may hold its lock here, and the unwinder may take the loader's.
    enum stacks stacks = python_holds(caller) || extent_holds(own_allocator, caller) ? PYTHON_STACK : BOTH_STACKS;
    if (size >= LARGE_SAMPLE_BYTES) stacks |= EVEN_IF_RARE;
    if (kind == SITE_MAPPING) range.factor = thinning_factor(origin_here(caller), size, ranges_count());
    if (kind == SITE_CALL) range.factor = 0;
    if (range.factor) range.site = site_here(kind, -1, range.is_arena ? 0 : stacks);
    ranges_add(range);
    return range.site;
}

static void *map(void *address, size_t size, int protection, int flags, int file, off_t offset, uintptr_t caller) {
    if (!next_mmap) return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
    void *start = next_mmap(address, size, protection, flags, file, offset);
    bool ran_out = start == MAP_FAILED && errno == ENOMEM;
    if ((start == MAP_FAILED && !ran_out) || !hook_enter()) return start;
    enum site_kind kind = kind_of(size, protection, flags, file, caller);
    if (!ran_out) {
        uint32_t site = note_mapping(start, size, kind, caller);
        if (kind == SITE_SHARED_MEMORY && !(flags & MAP_ANONYMOUS)) segments_note(file, site);
    }
    hook_leave();
    bool is_probe = kind == SITE_CALL || (flags & MAP_HUGETLB) || extent_holds(own_allocator, caller);
    if (ran_out && !is_probe) heap_note_failure("mmap", size);
    if (!ran_out && kind == SITE_PYTHON_ARENA) python_note_arena();
    return start;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    return map(address, size, protection, flags, file, offset, CALLER);
}

EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset) {
    return map(address, size, protection, flags, file, offset, CALLER);
}

// Before the real call, after which another thread may be given the same addresses.
static struct range forget_mapping(void *start, size_t size) {
    if ((uintptr_t)start % page_bytes || !hook_enter()) return (struct range){0};
    struct range cut = ranges_remove((uintptr_t)start, end_of(start, size));
    hook_leave();
    return cut;
}

EXPORT int munmap(void *start, size_t size) {
    python_stack_before_unmap();
    if (!next_munmap) return (int)syscall(SYS_munmap, start, size);
    forget_mapping(start, size);
    return next_munmap(start, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | REMAP_KEEPS_OLD) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!next_mremap) return (void *)syscall(SYS_mremap, old, old_size, size, flags, wanted);
    struct range range = forget_mapping(old, old_size);
    void *start = next_mremap(old, old_size, size, flags, wanted);
    if (range.factor && hook_enter()) {
        range.start = (uintptr_t)(start == MAP_FAILED ? old : start);
        range.end = start == MAP_FAILED ? end_of(old, old_size) : end_of(start, size);
        ranges_add(range);
        hook_leave();
    }
    return start;
}

// PyTorch reserves a segment this way, so that a full /dev/shm is an error here and not a bus error later.
static int reserved(int error, int file, off_t size) {
    if (error != ENOSPC || !hook_enter()) return error;
    if (is_in_memory(file))
        report_event(&(struct event){.kind = "shared-memory-full",
                                     .site = site_here(SITE_CALL, -1, BOTH_STACKS),
                                     .device = -1,
                                     .bytes = (uint64_t)size});
    hook_leave();
    return error;
}

DECLARE_NEXT(posix_fallocate);
EXPORT int posix_fallocate(int file, off_t offset, off_t size) {
    return reserved(NEXT(posix_fallocate)(file, offset, size), file, size);
}

DECLARE_NEXT(posix_fallocate64);
EXPORT int posix_fallocate64(int file, off64_t offset, off64_t size) {
    return reserved(NEXT(posix_fallocate64)(file, offset, size), file, size);
}

__attribute__((constructor)) static void prepare_mappings(void) {
    page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    hooked_allocator = heap_allocator();
    own_allocator = extent_of_module(optional_symbol(RTLD_DEFAULT, "malloc"));
    next_munmap = (__typeof__(next_munmap))real_dlsym(RTLD_NEXT, "munmap");
    next_mremap = (__typeof__(next_mremap))real_dlsym(RTLD_NEXT, "mremap");
    next_mmap = (__typeof__(next_mmap))real_dlsym(RTLD_NEXT, "mmap");
}
