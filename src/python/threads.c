#include "python/threads.h"

enum { MOST_STEPS = 512 }; // a torn list can be a ring

uint64_t python_next_thread(const struct python_layout *layout, struct python_memory memory,
                            struct python_thread_cursor *cursor) {
    const struct python_offsets *at = &layout->at;
    for (; cursor->steps < MOST_STEPS; cursor->steps++) {
        if (cursor->state) cursor->state = python_word(memory, cursor->state + at->thread_next);
        if (!cursor->state) {
            cursor->interpreter = python_word(memory, cursor->interpreter ? cursor->interpreter + at->interpreter_next
                                                                          : layout->runtime + at->runtime_interpreters);
            if (!cursor->interpreter) break;
            cursor->state = python_word(memory, cursor->interpreter + at->interpreter_threads);
        }
        if (!cursor->state || !python_first_frame(layout, memory, cursor->state)) continue;
        cursor->steps++;
        return cursor->state;
    }
    cursor->steps = MOST_STEPS;
    return 0;
}

int python_thread_id(const struct python_layout *layout, struct python_memory memory, uint64_t state) {
#ifdef __x86_64__
    enum { ID_IN_PTHREAD = 720 };
#else
    enum { ID_IN_PTHREAD = 208 };
#endif
    return python_int(memory, python_word(memory, state + layout->at.thread_pthread) + ID_IN_PTHREAD);
}
