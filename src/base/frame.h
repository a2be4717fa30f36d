// One level of a call stack, resolved. Stacks list the innermost frame first. Unknown text is NULL.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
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

// Frames that blame the same line have the same key, in any process. Without a line, it is the address. 0 for NULL.
static inline uint64_t frame_line_key(const struct frame *frame) {
    if (!frame) return 0;
    uint64_t key = hash_text(0, frame->file ? frame->file : frame->module);
    return hash_number(key, frame->line ? (uint64_t)frame->line : frame->offset);
}

// False if either is NULL.
static inline bool frames_share_line(const struct frame *one, const struct frame *other) {
    return one && other && frame_line_key(one) == frame_line_key(other);
}
