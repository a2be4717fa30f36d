#include "preload/core/python_stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload/core/events.h"
#include "preload/core/hooks.h"
#include "python/code.h"

// The loader binds these as it starts the program, to nothing if there is no Python.
#define X(name) extern char linked_##name[] __asm__(#name) __attribute__((weak, visibility("default")));
PYTHON_SYMBOLS(X)
#undef X

enum state { ABSENT, ADOPTING, READY, UNKNOWN };

static _Atomic enum state state;
static struct python_layout layout;
static void *(*this_thread_state)(void);
static _Atomic uint64_t *finalizing; // set before Python frees any thread's frames
static _Atomic int readers;
static THREAD_LOCAL bool owns_python; // this thread starts and ends the interpreter, so none frees its frames

PYTHON_INLINE bool read_always(void *context, uint64_t address, void *bytes, size_t length) {
    (void)context;
    memcpy(bytes, (const void *)address, length);
    return true;
}

// Only the thread itself changes its frames, until Python ends. Asking before each read keeps a pointer that came from
// freed memory from being followed; python_stack_before_unmap covers the one read that may be under way.
PYTHON_INLINE bool read_unless_ending(void *context, uint64_t address, void *bytes, size_t length) {
    (void)context;
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load_explicit(finalizing, memory_order_relaxed)) return false;
    memcpy(bytes, (const void *)address, length);
    return true;
}

#define PLAIN_MEMORY ((struct python_memory){read_always, NULL})
#define GUARDED_MEMORY ((struct python_memory){read_unless_ending, NULL})

// A str's hash, which names have, and the end of its text, where generated file names differ.
PYTHON_INLINE uint64_t mix_text(struct python_memory memory, uint64_t hash, uint64_t text) {
    enum { LENGTH = 16, HASH = 24, STATE = 32, DATA = 48, COMPACT = 1 << 5 }; // as they are before 3.12
    if (!(python_int(memory, text + STATE) & COMPACT)) return hash;
    uint64_t end = text + DATA + python_word(memory, text + LENGTH);
    return python_mix(hash, python_word(memory, text + HASH) ^ python_word(memory, end - sizeof end));
}

PYTHON_INLINE uint32_t salt_of(struct python_memory memory, uint64_t code) {
    uint64_t hash = python_code_identity(&layout, memory, code);
    if (!layout.at.code_version) { // the names' addresses are often reused together with the code's
        hash = mix_text(memory, hash, python_word(memory, code + layout.at.code_file));
        hash = mix_text(memory, hash, python_word(memory, code + layout.at.code_name));
    }
    return (uint32_t)(hash ^ hash >> 32);
}

PYTHON_INLINE size_t walk(struct python_memory memory, uint64_t thread, struct python_position *restrict positions,
                          size_t capacity) {
    size_t count = 0;
    struct python_frame frame;
    uint64_t cursor = python_first_frame(&layout, memory, thread);
    while (count < capacity && python_next_frame(&layout, memory, &cursor, &frame))
        positions[count++] =
            (struct python_position){(const void *)frame.code, frame.instruction, salt_of(memory, frame.code)};
    return count;
}

static bool is_running(void) {
    return atomic_load_explicit(&state, memory_order_acquire) == READY && !atomic_load(finalizing);
}

bool python_is_present(void) {
    return atomic_load_explicit(&state, memory_order_relaxed) == READY;
}

int python_running_minor(void) {
    return is_running() ? layout.minor : 0;
}

const struct python_layout *python_running_layout(void) {
    return is_running() ? &layout : NULL;
}

size_t python_stack_walk(struct python_position *positions, size_t capacity) {
    void *thread = is_running() ? this_thread_state() : NULL;
    if (!thread) return 0;
    if (owns_python) return walk(PLAIN_MEMORY, (uint64_t)thread, positions, capacity);
    atomic_fetch_add(&readers, 1);
    size_t count = walk(GUARDED_MEMORY, (uint64_t)thread, positions, capacity);
    atomic_fetch_sub_explicit(&readers, 1, memory_order_release);
    return count;
}

bool python_stack_describe(const struct python_position *position, struct python_line *line) {
    if (!is_running()) return false;
    atomic_fetch_add(&readers, 1);
    struct python_frame frame = {(uint64_t)position->code, position->instruction};
    uint64_t file = python_word(GUARDED_MEMORY, frame.code + layout.at.code_file);
    uint64_t name = python_word(GUARDED_MEMORY, frame.code + layout.at.code_name);
    line->line = python_frame_line(&layout, GUARDED_MEMORY, frame);
    bool described = python_text(&layout, GUARDED_MEMORY, file, line->file, sizeof line->file) &&
                     python_text(&layout, GUARDED_MEMORY, name, line->function, sizeof line->function);
    atomic_fetch_sub_explicit(&readers, 1, memory_order_release);
    return described && is_running();
}

void python_stack_before_unmap(void) {
    enum { MOST_NAPS = 1000 }; // a reader that left by longjmp from a signal handler never finishes
    if (atomic_load(&state) != READY || !atomic_load(finalizing)) return;
    int saved_errno = errno;
    atomic_thread_fence(memory_order_seq_cst);
    for (int naps = 0; atomic_load(&readers) > 0; naps++) {
        if (naps == MOST_NAPS) atomic_store(&readers, 0);
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL); // libc's is a cancellation point
    }
    errno = saved_errno;
}

static void adopt(const uint64_t symbols[PYTHON_SYMBOL_COUNT]) {
    enum state expected = ABSENT;
    if (!atomic_compare_exchange_strong(&state, &expected, ADOPTING)) return;
    this_thread_state = (void *(*)(void))symbols[PYTHON_SYMBOL_PyGILState_GetThisThreadState];
    if (python_layout_find(PLAIN_MEMORY, symbols, &layout)) {
        finalizing = (_Atomic uint64_t *)(layout.runtime + layout.at.runtime_finalizing);
        owns_python = true;
        atomic_store(&state, READY);
        return;
    }
    atomic_store(&state, UNKNOWN);
    if (hook_enter()) {
        report_fact("not_checked." PYTHON_UNKNOWN_WHAT, PYTHON_UNKNOWN_WHY);
        hook_leave();
    }
}

// A program that embeds Python by dlopen looks up Py_Initialize, and Python looks up PyInit_* in each extension.
void python_stack_notice_lookup(void *handle, const char *name) {
    if (atomic_load(&state) != ABSENT || !name || strncmp(name, "Py", 2) != 0 || handle == RTLD_NEXT) return;
    int saved_errno = errno;
    const char *const anchor_name = PYTHON_SYMBOL_NAMES[PYTHON_SYMBOL_PyGILState_GetThisThreadState];
    void *anchor = real_dlsym(handle, anchor_name);
    if (!anchor) anchor = real_dlsym(RTLD_DEFAULT, anchor_name);
    Dl_info found;
    // The handle is never closed: a walk must not call into a library that has been unloaded.
    void *library = anchor && dladdr(anchor, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library) {
        uint64_t symbols[PYTHON_SYMBOL_COUNT];
        for (int i = 0; i < PYTHON_SYMBOL_COUNT; i++)
            symbols[i] = (uint64_t)real_dlsym(library, PYTHON_SYMBOL_NAMES[i]);
        if (symbols[PYTHON_SYMBOL_PyGILState_GetThisThreadState]) adopt(symbols);
    }
    errno = saved_errno;
}

static void forget_readers(void) {
    atomic_store(&readers, 0);
}

__attribute__((constructor)) static void find_linked_python(void) {
    session_on_fork(forget_readers);
#define X(name) (uint64_t) linked_##name,
    const uint64_t symbols[PYTHON_SYMBOL_COUNT] = {PYTHON_SYMBOLS(X)};
#undef X
    if (symbols[PYTHON_SYMBOL_PyGILState_GetThisThreadState]) adopt(symbols);
}
