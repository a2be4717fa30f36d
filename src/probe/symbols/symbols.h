// Turns addresses and Python lines into frames. The frames' text lives until symbols_free.
#pragma once
#include <stddef.h>

#include "base/frame.h"

struct symbols;

// A line of a file that was written after `since`, by clock_wall, is quoted with a warning.
struct symbols *symbols_new(double since);
void symbols_free(struct symbols *symbols);

// Gives at least one frame, and more where calls were inlined, innermost first. `offset` is an address as the ELF file
// numbers it, inside the call instruction. A file whose build id differs from `build_id` (hexadecimal; may be NULL) has
// been rebuilt since, and gives module and offset alone.
size_t symbols_native(struct symbols *symbols, const char *module, const char *build_id, uint64_t offset,
                      struct frame *frames, size_t capacity);

// `directory` is the process's working directory, for a relative `file`; it may be NULL.
struct frame symbols_python(struct symbols *symbols, const char *directory, const char *file, const char *function,
                            int line);

// Gives the file name under which the lines of a notebook's cell are then known.
const char *symbols_add_cell(struct symbols *symbols, int number, int pid, const char *text);
// Whether the code of the frame, which is at its line, could come to one of its variables again.
bool symbols_may_use(struct symbols *symbols, const struct frame *frame, const char *variable);

// The first lines of the loops around a frame in its function, innermost first. -1 without source.
int symbols_loops_around(struct symbols *symbols, const struct frame *frame, int *starts, int capacity);
struct frame symbols_at_line(struct symbols *symbols, struct frame frame, int line); // another in the same function

// True for a native frame of CPython's bytecode loop, where the Python frames belong in a mixed stack.
bool frame_is_interpreter(const struct frame *frame);

// Corrects `is_user` where only the whole stack can tell: the inside of a statically linked CUDA library, and Python
// code that a library compiled from a string.
void symbols_settle(struct frame *frames, size_t count);
