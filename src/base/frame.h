// One level of a call stack, resolved. Stacks list the innermost frame first. Unknown text is NULL.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/strings.h"

struct frame {
    const char *function, *file;
    const char *source; // the text of the line, for the user's own code
    const char *module; // the executable or library of a native frame
    uint64_t offset;    // its address as the module's ELF file numbers it
    int line;           // 0 when unknown
    bool is_python;
    bool is_user; // not the standard library, an installed package, a system header or a CUDA library
};

// False if either is NULL.
static inline bool frames_share_line(const struct frame *one, const struct frame *other) {
    return one && other && one->line == other->line && text_is(one->file, other->file);
}
