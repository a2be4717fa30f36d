// Python tracebacks for the supervisor, as text.
#pragma once
#include "preload/core/session.h"

// tracebacks.c. A traceback is written by one thread, and needs no lock.
struct wire_traceback *traceback_open(struct wire_slot *slot, enum wire_traceback_kind kind, int thread);
void traceback_add(struct wire_traceback *traceback, const char *bytes, size_t length);
void traceback_add_text(struct wire_traceback *traceback, const char *text);
void traceback_add_frame(struct wire_traceback *traceback, const char *file, int line, const char *function);
// After each write of the job's. It keeps those that print a traceback.
void traceback_notice_write(int descriptor, const char *bytes, size_t length);

// uncaught.c: after a write that may be Python's report of the exception that has ended the program.
void uncaught_notice_write(void);

// thread_stacks.c: as the process dies, where each of its other Python threads is.
void report_python_threads(struct wire_slot *slot);
