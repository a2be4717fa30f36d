#include "preload/python_stack.h"
// PLACEHOLDER
size_t python_stack_walk(struct python_position *positions, size_t capacity) {
    (void)positions;
    (void)capacity;
    return 0;
}
bool python_stack_describe(const struct python_position *position, struct python_line *line) {
    (void)position;
    (void)line;
    return false;
}
