// Reads a running thread's registers and stack through the kernel's profiler. Stopping the thread would cut short a
// read or a write that it was making, so nothing here stops it.
#pragma once
#include "probe/thread/status.h"

struct registers {
    uint64_t program_counter, stack_pointer;
    uint64_t frame_pointer; // 0 when unknown
};

struct stack_copy {
    size_t length;
    unsigned char bytes[60 << 10]; // from the stack pointer on
};

enum sample_result { SAMPLE_TAKEN, SAMPLE_MISSED, SAMPLE_REFUSED };

// It is missed if the thread runs none of its own code within a moment.
enum sample_result thread_sample(struct thread_id thread, struct registers *registers, struct stack_copy *stack);
