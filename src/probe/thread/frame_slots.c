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
