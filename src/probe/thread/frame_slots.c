#include "probe/thread/frame_slots.h"

enum { MOST_VARIABLES = 4096, MOST_STACKED = 64 };
enum { OLD_FRAME_STACK = 64, OLD_CODE_FREE_NAMES = 80, OLD_CODE_CELL_NAMES = 88 }; // before 3.11

struct frame_slots frame_slots_of(const struct python_layout *layout, struct python_memory memory, uint64_t frame,
                                  uint64_t code) {
    uint64_t variables = frame + layout->at.frame_variables;
    uint64_t count = layout->minor <= 10 ? (python_word(memory, frame + OLD_FRAME_STACK) - variables) / sizeof(uint64_t)
                                         : (uint32_t)python_int(memory, code + layout->at.code_variable_count);
    uint32_t stack_size = (uint32_t)python_int(memory, code + layout->at.code_stack_size);
    if (count > MOST_VARIABLES) return (struct frame_slots){0};
    return (struct frame_slots){variables, variables + count * sizeof(uint64_t), count,
                                stack_size < MOST_STACKED ? stack_size : MOST_STACKED};
}

uint64_t variable_name(const struct python_layout *layout, struct python_memory memory, uint64_t code, size_t index) {
    const uint32_t lists[] = {layout->at.code_variable_names, OLD_CODE_CELL_NAMES, OLD_CODE_FREE_NAMES};
    for (size_t i = 0; i < (layout->minor <= 10 ? 3 : 1); i++) {
        uint64_t names = python_word(memory, code + lists[i]);
        uint64_t count = python_word(memory, names + python_header(layout));
        if (index < count) return python_word(memory, names + layout->at.tuple_items + index * sizeof names);
        index -= count;
    }
    return 0;
}

// From 3.11 they are the last of all the variables.
uint64_t free_variable_name(const struct python_layout *layout, struct python_memory memory, uint64_t code,
                            size_t index, size_t count) {
    uint64_t names =
        python_word(memory, code + (layout->minor <= 10 ? OLD_CODE_FREE_NAMES : layout->at.code_variable_names));
    uint64_t all = python_word(memory, names + python_header(layout));
    return count <= all ? python_word(memory, names + layout->at.tuple_items + (all - count + index) * sizeof names)
                        : 0;
}

uint64_t suspended_frame(const struct python_layout *layout, struct python_memory memory, uint64_t generator) {
    enum { STATE_BEFORE_FRAME = 5, EXECUTING_FROM_3_15 = 4 };
    uint64_t frame = generator + layout->at.generator_frame;
    int8_t state;
    if (layout->minor <= 10) return python_word(memory, frame);
    if (!memory.read(memory.context, frame - STATE_BEFORE_FRAME, &state, 1)) return 0;
    return state < (layout->minor >= 15 ? EXECUTING_FROM_3_15 : 0) ? frame : 0;
}

size_t suspended_stack_depth(const struct python_layout *layout, struct python_memory memory, uint64_t frame,
                             struct frame_slots slots) {
    enum { TOP = 64, TOP_BEFORE_3_10 = 72, DEPTH_IN_3_10 = 80 };
    uint64_t depth;
    if (layout->minor == 10)
        depth = (uint32_t)python_int(memory, frame + DEPTH_IN_3_10);
    else if (layout->minor >= 11 && layout->minor <= 13)
        depth = (uint32_t)python_int(memory, frame + TOP) - slots.variable_count;
    else
        depth =
            (python_word(memory, frame + (layout->minor < 10 ? TOP_BEFORE_3_10 : TOP)) - slots.stack) / sizeof depth;
    return depth <= slots.stack_size ? depth : 0;
}
