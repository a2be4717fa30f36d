// A native thread that aborts has no Python frames, and the lines that matter are in the other threads. They run on
// meanwhile, so their frames are read through the kernel, which gives an error where a load would crash.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "preload/core/python_stack.h"
#include "preload/endings/tracebacks.h"
#include "python/code.h"
#include "python/threads.h"

enum { MOST_THREADS = WIRE_TRACEBACKS - 4 };

static bool read_safely(void *pid, uint64_t address, void *bytes, size_t length) {
    struct iovec to = {bytes, length}, from = {(void *)address, length};
    return syscall(SYS_process_vm_readv, (long)*(pid_t *)pid, &to, 1L, &from, 1L, 0L) == (long)length;
}

static void report_thread(struct wire_slot *slot, const struct python_layout *layout, struct python_memory memory,
                          uint64_t state, int thread) {
    static struct python_frame frames[WIRE_PYTHON_DEPTH];
    static struct python_line line;
    size_t count = 0;
    uint64_t cursor = python_first_frame(layout, memory, state);
    while (count < WIRE_PYTHON_DEPTH && python_next_frame(layout, memory, &cursor, &frames[count])) count++;
    struct wire_traceback *out = traceback_open(slot, WIRE_THREAD, thread);
    while (count--) {
        uint64_t file = python_word(memory, frames[count].code + layout->at.code_file);
        uint64_t name = python_word(memory, frames[count].code + layout->at.code_name);
        if (python_text(layout, memory, file, line.file, sizeof line.file) &&
            python_text(layout, memory, name, line.function, sizeof line.function))
            traceback_add_frame(out, line.file, python_frame_line(layout, memory, frames[count]), line.function);
    }
    out->is_complete = 1;
}

void report_python_threads(struct wire_slot *slot) {
    static _Atomic pid_t reported_in;
    pid_t pid = getpid();
    const struct python_layout *layout = python_running_layout();
    if (!layout || atomic_exchange(&reported_in, pid) == pid) return;
    struct python_memory memory = {read_safely, &pid};
    struct python_thread_cursor cursor = {0};
    int own = (int)syscall(SYS_gettid), count = 0;
    for (uint64_t state; (state = python_next_thread(layout, memory, &cursor));) {
        int thread = python_thread_id(layout, memory, state);
        if (thread != own && (thread == pid || ++count < MOST_THREADS))
            report_thread(slot, layout, memory, state, thread);
    }
}
