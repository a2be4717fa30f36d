#include "preload/core/session.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload/core/registry.h"

// System calls are made directly: the C library's wrappers may be hooked, and some are cancellation points.

enum { WIPE_ON_FORK = 18, DO_NOT_DUMP = 16 }; // advice that old headers lack
enum { MAX_FORK_RESETS = 48 };
enum { SPINS = 4000, SHORT_NAPS = 10, SHORT_NAP_NS = 20000, LONG_NAP_NS = 1000000, NAPS_UNTIL_STUCK = 1000 };

static struct wire_slot *_Atomic no_slot;
struct wire_slot *_Atomic *session_link = &no_slot;
struct wire_slot *session_memory;

static THREAD_LOCAL bool busy, busy_before_fork;
static THREAD_LOCAL int job_errno;
static atomic_bool is_locked, is_stuck;
static void (*fork_resets[MAX_FORK_RESETS])(void);
static size_t fork_reset_count;
static char memfd_path[64], memfd_target[80];
static const char *run_token;
static int registry_id;

// The lock is taken three times for each tensor and held for tens of nanoseconds, so it is made to cost one atomic
// instruction where a mutex costs two. Nobody is woken: a waiter spins briefly, then naps so that the holder can run.
// False if the lock stayed held for that many naps.
__attribute__((noinline)) static bool wait_until_unlocked(uint64_t most_naps) {
    for (int spin = 0; spin < SPINS; spin++)
        if (!atomic_load_explicit(&is_locked, memory_order_relaxed)) return true;
    for (uint64_t nap = 0; nap < most_naps; nap++) {
        // It naps on a futex, which a seccomp filter that allows malloc allows too.
        struct timespec length = {0, nap < SHORT_NAPS ? SHORT_NAP_NS : LONG_NAP_NS};
        syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &length, NULL, 0);
        if (!atomic_load_explicit(&is_locked, memory_order_relaxed)) return true;
    }
    return false;
}

void tables_lock(void) {
    while (atomic_exchange_explicit(&is_locked, true, memory_order_acquire)) wait_until_unlocked(UINT64_MAX);
}

void tables_unlock(void) {
    atomic_store_explicit(&is_stuck, false, memory_order_relaxed);
    atomic_store_explicit(&is_locked, false, memory_order_release);
}

// A garbage collector may freeze a thread that holds the lock and then map memory, and a signal handler may jump out
// of bookkeeping for good. The job must not wait for either, so its calls go unrecorded until the lock comes free.
static bool lock_is_usable(void) {
    if (!atomic_load_explicit(&is_locked, memory_order_relaxed)) return true;
    if (!is_stuck && wait_until_unlocked(NAPS_UNTIL_STUCK)) return true;
    is_stuck = true;
    return false;
}

bool hook_enter(void) {
    if (busy || !session_slot()) return false;
    busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    job_errno = errno;
    if (lock_is_usable()) return true;
    hook_leave();
    return false;
}

void hook_leave(void) {
    errno = job_errno;
    atomic_signal_fence(memory_order_seq_cst);
    busy = false;
}

static void *map(size_t bytes, int flags, long file, uint64_t offset) {
    long address = syscall(SYS_mmap, NULL, bytes, (long)(PROT_READ | PROT_WRITE), (long)flags, file, offset);
    return address == -1 ? NULL : (void *)address;
}

void *pages_map(size_t bytes) {
    return map(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void pages_unmap(void *pages, size_t bytes) {
    if (pages) syscall(SYS_munmap, pages, bytes);
}

// The kernel reads a signal mask before it refuses the operation.
bool is_readable(const void *bytes, size_t length) {
    enum { PAGE = 4096, MASK_BYTES = 8, NO_OPERATION = -1 };
    int saved_errno = errno;
    bool readable = true;
    for (uintptr_t page = (uintptr_t)bytes / PAGE; readable && page <= ((uintptr_t)bytes + length - 1) / PAGE; page++)
        readable = page && syscall(SYS_rt_sigprocmask, (long)NO_OPERATION, page * PAGE, 0L, (long)MASK_BYTES) &&
                   errno != EFAULT;
    errno = saved_errno;
    return readable;
}

uint64_t now_nanoseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void session_on_fork(void (*reset)(void)) {
    if (fork_reset_count < MAX_FORK_RESETS) fork_resets[fork_reset_count++] = reset;
}

static bool find_supervisor(void) {
    const char *pid = getenv(WIRE_VARIABLE);
    const char *descriptor = pid && strlen(pid) < 52 ? strchr(pid, ':') : NULL;
    const char *registry = descriptor ? strchr(descriptor + 1, ':') : NULL;
    const char *token = registry ? strchr(registry + 1, ':') : NULL;
    if (!token) return false;
    char *end = mempcpy(stpcpy(memfd_path, "/proc/"), pid, (size_t)(descriptor - pid));
    memcpy(stpcpy(end, "/fd/"), descriptor + 1, (size_t)(registry - descriptor - 1));
    end = stpcpy(memfd_target, "/memfd:" WIRE_MEMFD_PREFIX);
    stpcpy(end, token + 1);
    run_token = end;
    registry_id = (int)strtol(registry + 1, NULL, 10);
    return true;
}

// The supervisor may be gone and its pid reused, so look at where the link leads before opening it.
static long open_memfd(void) {
    char target[sizeof memfd_target];
    size_t expected = strlen(memfd_target);
    long length = syscall(SYS_readlinkat, AT_FDCWD, memfd_path, target, sizeof target);
    if (length < (long)expected || memcmp(target, memfd_target, expected) != 0) return -1;
    return syscall(SYS_openat, AT_FDCWD, memfd_path, O_RDWR | O_CLOEXEC);
}

static void describe_process(struct wire_slot *slot, pid_t pid, const struct wire_slot *parent) {
    syscall(SYS_madvise, slot, WIRE_SLOT_BYTES, DO_NOT_DUMP);
    slot->pid = pid;
    slot->parent_pid = (int32_t)syscall(SYS_getppid);
    slot->started_nanoseconds = now_nanoseconds();
    slot->forked = parent != NULL;
    if (parent) {
        memcpy(slot->command, parent->command, sizeof slot->command);
        return;
    }
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    syscall(SYS_read, file, slot->command, sizeof slot->command - 1);
    syscall(SYS_close, file);
}

static struct wire_slot *claim_slot(struct wire_header *header, long file, const struct wire_slot *parent) {
    if (header->magic != WIRE_MAGIC || header->slot_bytes != WIRE_SLOT_BYTES) return NULL;
    pid_t pid = (pid_t)syscall(SYS_getpid);
    uint64_t file_bytes = (uint64_t)syscall(SYS_lseek, file, 0L, SEEK_END);
    for (uint32_t i = 0; i < WIRE_SLOTS && WIRE_SLOT_OFFSET(i + 1) <= file_bytes; i++) {
        int32_t expected = WIRE_SLOT_FREE;
        if (header->states[i] != expected || !atomic_compare_exchange_strong(&header->states[i], &expected, -pid))
            continue;
        struct wire_slot *slot = map(WIRE_SLOT_BYTES, MAP_SHARED | MAP_NORESERVE, file, WIRE_SLOT_OFFSET(i));
        if (slot) describe_process(slot, pid, parent);
        header->states[i] = slot ? WIRE_SLOT_READY : WIRE_SLOT_FREE;
        if (slot) return slot;
        break;
    }
    header->dropped_processes++;
    return NULL;
}

static struct wire_slot *join_through_registry(const struct wire_slot *parent) {
    struct wire_slot *slot = registry_make_slot(registry_id, run_token);
    if (!slot) return NULL;
    describe_process(slot, 0, parent); // the supervisor asks the kernel for the pid, as ours may be a namespace's
    registry_announce();
    return slot;
}

static struct wire_slot *join_session(const struct wire_slot *parent) {
    long file = open_memfd();
    if (file < 0) return join_through_registry(parent);
    struct wire_header *header = map(WIRE_HEADER_BYTES, MAP_SHARED, file, 0);
    struct wire_slot *slot = header ? claim_slot(header, file, parent) : NULL;
    pages_unmap(header, WIRE_HEADER_BYTES);
    syscall(SYS_close, file);
    return slot;
}

// Other libraries' fork handlers may allocate before ours has run in the child, where the lock may be held for ever.
static void before_fork(void) {
    busy_before_fork = busy;
    busy = true;
}

static void after_fork_in_parent(void) {
    busy = busy_before_fork;
}

static void after_fork_in_child(void) {
    int saved_errno = errno;
    *session_link = NULL;
    tables_unlock();
    // A signal handler that forked in mid-bookkeeping returns to it, so the tables must stay. That child goes
    // unwatched.
    if (busy_before_fork) return;
    for (size_t i = 0; i < fork_reset_count; i++) fork_resets[i]();
    struct wire_slot *parent = session_memory;
    session_memory = join_session(parent);
    pages_unmap(parent, WIRE_SLOT_BYTES);
    *session_link = session_memory;
    errno = saved_errno;
    busy = false;
}

static void link_to(struct wire_slot *slot) {
    struct wire_slot *_Atomic *link = pages_map(sizeof *link);
    if (!link || pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0) return;
    syscall(SYS_madvise, link, sizeof *link, WIPE_ON_FORK);
    session_memory = slot;
    session_link = link;
    *link = slot;
}

__attribute__((constructor(101))) void session_start(void) {
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&started)) return;
    int saved_errno = errno;
    struct wire_slot *slot = find_supervisor() ? join_session(NULL) : NULL;
    if (slot) link_to(slot);
    errno = saved_errno;
}
