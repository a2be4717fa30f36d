// Walks a thread's frames. It is all inline, so that inside the job the caller's reader becomes plain loads.
#pragma once
#include "python/layout.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

// A torn list can be a ring, and a frame that is passed over does not count towards the caller's depth.
enum { PYTHON_MOST_SKIPPED_FRAMES = 64 };

struct python_frame {
    uint64_t code;        // the address of its code object
    uint32_t instruction; // in bytes from the first
};

// These two give 0 for what cannot be read, which ends a walk.
PYTHON_INLINE uint64_t python_word(struct python_memory memory, uint64_t address) {
    uint64_t word;
    return memory.read(memory.context, address, &word, sizeof word) ? word : 0;
}

PYTHON_INLINE int32_t python_int(struct python_memory memory, uint64_t address) {
    int32_t number;
    return memory.read(memory.context, address, &number, sizeof number) ? number : 0;
}

// The cursor for python_next_frame, at the innermost frame of a PyThreadState.
PYTHON_INLINE uint64_t python_first_frame(const struct python_layout *layout, struct python_memory memory,
                                          uint64_t thread) {
    uint64_t frame = python_word(memory, thread + layout->at.thread_frame);
    bool indirect = layout->minor == 11 || layout->minor == 12;
    return frame && indirect ? python_word(memory, frame + layout->at.cframe_frame) : frame;
}

// Free-threaded builds give each thread a copy of the bytecode.
PYTHON_INLINE uint64_t python_bytecode(const struct python_offsets *at, struct python_memory memory, uint64_t frame,
                                       uint64_t code) {
    int32_t copy = at->code_copies ? python_int(memory, frame + at->frame_copy_index) : 0;
    if (copy <= 0) return code + at->code_instructions;
    uint64_t copies = python_word(memory, code + at->code_copies); // their number, then the pointers
    return copies ? python_word(memory, copies + sizeof copies * (1 + (uint64_t)copy)) : 0;
}

// False for what a traceback leaves out too: the interpreter's own entry frames, and frames still being set up.
PYTHON_INLINE bool python_read_frame(const struct python_layout *layout, struct python_memory memory, uint64_t address,
                                     struct python_frame *frame) {
    enum { OWNED_BY_GENERATOR = 1, OWNED_BY_INTERPRETER = 3, TAG_BITS = 3, CODE_UNIT = 2 };
    const struct python_offsets *at = &layout->at;
    uint8_t owner = 0;
    if (at->frame_owner && !memory.read(memory.context, address + at->frame_owner, &owner, 1)) return false;
    if (owner >= OWNED_BY_INTERPRETER) return false;
    frame->code = python_word(memory, address + at->frame_code) & ~(uint64_t)TAG_BITS;
    if (!frame->code || python_word(memory, frame->code + at->object_type) != layout->code_type) return false;
    if (layout->minor <= 10) {
        int32_t last = python_int(memory, address + at->frame_instruction);
        frame->instruction = last < 0 ? 0 : (uint32_t)last * (layout->minor == 10 ? CODE_UNIT : 1);
        return true;
    }
    int64_t offset = (int64_t)(python_word(memory, address + at->frame_instruction) -
                               python_bytecode(at, memory, address, frame->code));
    frame->instruction = offset < 0 ? 0 : (uint32_t)offset;
    return owner == OWNED_BY_GENERATOR ||
           offset >= (int64_t)python_int(memory, frame->code + at->code_first_traceable) * CODE_UNIT;
}

// Gives the frame at the cursor and moves to its caller. False at the end of the stack.
PYTHON_INLINE bool python_next_frame(const struct python_layout *layout, struct python_memory memory, uint64_t *cursor,
                                     struct python_frame *frame) {
    for (int skipped = 0; *cursor && skipped < PYTHON_MOST_SKIPPED_FRAMES; skipped++) {
        bool found = python_read_frame(layout, memory, *cursor, frame);
        *cursor = python_word(memory, *cursor + layout->at.frame_previous);
        if (found) return true;
    }
    return false;
}

PYTHON_INLINE uint64_t python_mix(uint64_t hash, uint64_t word) {
    return (hash << 23 | hash >> 41) + word * 0x9E3779B97F4A7C15U;
}

// Tells apart code objects that have had the same address, from the object alone. Exact from 3.12.
PYTHON_INLINE uint64_t python_code_identity(const struct python_layout *layout, struct python_memory memory,
                                            uint64_t code) {
    const struct python_offsets *at = &layout->at;
    if (at->code_version) return python_mix(0, (uint32_t)python_int(memory, code + at->code_version));
    uint64_t hash = python_mix(0, (uint32_t)python_int(memory, code + at->code_first_line));
    hash = python_mix(hash, python_word(memory, code + at->code_file));
    hash = python_mix(hash, python_word(memory, code + at->code_name));
    return python_mix(hash, python_word(memory, code + at->code_lines));
}
