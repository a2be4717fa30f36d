// Stops a thread for some microseconds to read its registers. It never takes a signal or an exit status from the job.
#pragma once
#include "probe/thread/status.h"

struct registers {
    uint64_t program_counter, stack_pointer;
    uint64_t frame_pointer; // 0 when unknown
};

struct stack_copy {
    size_t length;
    unsigned char bytes[1 << 16]; // from the stack pointer on
};

// Only for a thread that is running, or whose wait `resumes`. A call that it enters just as the stop comes, and that
// fails of it, is set to start again. `stack` may be NULL. False if refused, and on processors other than x86-64.
bool thread_stop_and_read(struct thread_id thread, struct registers *registers, struct stack_copy *stack);
