// Threads and worker processes print their own tracebacks, past every hook that Python offers. So the text is taken on
// its way out, with the stack that prints it, which tells a death from a handler's log entry.
#include "preload/endings/tracebacks.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/compose.h"
#include "preload/core/python_stack.h"
#include "preload/core/sites.h"

static const char HEADER[] = "Traceback (most recent call last)";
enum { LONGEST_PREFACE = 1024 }; // what a logger puts before it
enum { LONGEST_WRITE = 4 * WIRE_TRACEBACK_BYTES };

static THREAD_LOCAL uint64_t open_number;
static THREAD_LOCAL int open_descriptor;

struct wire_traceback *traceback_open(struct wire_slot *slot, enum wire_traceback_kind kind, int thread) {
    uint64_t number = atomic_fetch_add(&slot->traceback_count, 1) + 1;
    struct wire_traceback *traceback = &slot->tracebacks[number % WIRE_TRACEBACKS];
    traceback->number = 0;
    traceback->length = traceback->is_complete = traceback->site = 0;
    traceback->last_nanoseconds = traceback->nanoseconds = now_nanoseconds();
    traceback->kind = kind;
    traceback->thread = thread;
    traceback->number = number;
    return traceback;
}

// A long one loses its middle: the first exception and the last are what matter.
void traceback_add(struct wire_traceback *traceback, const char *bytes, size_t length) {
    enum { QUARTER = WIRE_TRACEBACK_BYTES / 4, HALF = WIRE_TRACEBACK_BYTES / 2 };
    size_t used = traceback->length % (WIRE_TRACEBACK_BYTES + 1);
    for (size_t done = 0, part; done < length; done += part, used += part) {
        if (used == WIRE_TRACEBACK_BYTES) {
            memmove(traceback->text + QUARTER, traceback->text + HALF, HALF);
            used -= QUARTER;
        }
        part = length - done < WIRE_TRACEBACK_BYTES - used ? length - done : WIRE_TRACEBACK_BYTES - used;
        memcpy(traceback->text + used, bytes + done, part);
    }
    traceback->length = (uint32_t)used;
}

void traceback_add_text(struct wire_traceback *traceback, const char *text) {
    traceback_add(traceback, text, strnlen(text, WIRE_TRACEBACK_BYTES));
}

void traceback_add_frame(struct wire_traceback *traceback, const char *file, int line, const char *function) {
    char middle[32] = "\", line ";
    compose_number(middle, sizeof middle, line > 0 ? (uint32_t)line : 0);
    const char *parts[] = {"  File \"", file, middle, ", in ", function, "\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) traceback_add_text(traceback, parts[i]);
}

// Its last line is a message: not a frame, which is indented, nor the sentence and the gap that link a chain.
static bool has_come_to_its_end(const struct wire_traceback *traceback) {
    size_t length = traceback->length % (WIRE_TRACEBACK_BYTES + 1);
    if (length < 2 || traceback->text[length - 1] != '\n') return false;
    const char *gap = memrchr(traceback->text, '\n', length - 1);
    return gap && gap[1] != ' ' && gap[1] != '\n';
}

static const struct wire_python_line *line_at(const struct wire_site *site, size_t depth) {
    wire_frame frame = session_memory->frames[(site->first_frame + depth) % WIRE_FRAMES];
    return &session_memory->python_lines[frame % WIRE_PYTHON_LINES];
}

// Python 3.11 makes a call from another instruction once it has grown hot, which gives it another site.
static bool have_same_lines(uint32_t one, uint32_t other) {
    const struct wire_site *a = &session_memory->sites[one % WIRE_SITES],
                           *b = &session_memory->sites[other % WIRE_SITES];
    if (a->python_depth != b->python_depth) return false;
    for (size_t i = 0; i < a->python_depth; i++)
        if (line_at(a, i)->code != line_at(b, i)->code || line_at(a, i)->line != line_at(b, i)->line) return false;
    return true;
}

// A traceback is printed in many writes, all from one stack.
static void keep_printed(int descriptor, const char *bytes, size_t length, bool has_header) {
    uint32_t site = site_here(SITE_CALL, -1, PYTHON_STACK);
    uint64_t now = now_nanoseconds();
    struct wire_traceback *traceback = &session_memory->tracebacks[open_number % WIRE_TRACEBACKS];
    bool is_open = open_number && traceback->number == open_number;
    if (!is_open || descriptor != open_descriptor || !have_same_lines(traceback->site, site) ||
        now - traceback->last_nanoseconds > WIRE_PRINT_PAUSE || (has_header && has_come_to_its_end(traceback))) {
        if (is_open) traceback->is_complete = 1;
        open_number = 0;
        if (!has_header) return;
        traceback = traceback_open(session_memory, WIRE_PRINTED, (int)syscall(SYS_gettid));
        traceback->site = site;
        open_number = traceback->number;
        open_descriptor = descriptor;
    }
    traceback->last_nanoseconds = now;
    traceback_add(traceback, bytes, length);
}

void traceback_notice_write(int descriptor, const char *bytes, size_t length) {
    if (!python_is_present()) return;
    if (length > LONGEST_WRITE) length = LONGEST_WRITE;
    size_t start = length < LONGEST_PREFACE ? length : LONGEST_PREFACE;
    bool has_header =
        start >= sizeof HEADER - 1 && is_readable(bytes, start) && memmem(bytes, start, HEADER, sizeof HEADER - 1);
    if (has_header || descriptor == STDERR_FILENO) uncaught_notice_write();
    if (!(has_header || (open_number && descriptor == open_descriptor)) || !is_readable(bytes, length) || !hook_enter())
        return;
    keep_printed(descriptor, bytes, length, has_header);
    hook_leave();
}

static void reset(void) {
    open_number = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
