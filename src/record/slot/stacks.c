// The stacks in a slot, and what they say of who is asking.
#include "base/strings.h"
#include "knowledge/frameworks.h"
#include "record/slot/private.h"

enum { MAX_INLINED = 8 };

const char *slot_text(const struct wire_slot *slot, wire_string string, char *text, size_t size) {
    if (!string || string >= at_most(slot->string_bytes, WIRE_STRING_BYTES)) return NULL;
    size_t room = WIRE_STRING_BYTES - string;
    size_t length = strnlen(slot->strings + string, room < size ? room : size - 1);
    memcpy(text, slot->strings + string, length);
    text[length] = '\0';
    return text;
}

static size_t native_frames(const struct slot_reader *reader, wire_frame frame, struct frame *frames) {
    uint64_t number = frame >> WIRE_MODULE_SHIFT, offset = frame & ((1ULL << WIRE_MODULE_SHIFT) - 1);
    char path[SLOT_TEXT_BYTES], build_id[80];
    if (number && number <= at_most(reader->slot->module_count, WIRE_MODULES)) {
        struct wire_module module = reader->slot->modules[number - 1];
        if (slot_text(reader->slot, module.path, path, sizeof path))
            return symbols_native(reader->recorder->symbols, path,
                                  slot_text(reader->slot, module.build_id, build_id, sizeof build_id), offset, frames,
                                  MAX_INLINED);
    }
    frames[0] = (struct frame){.offset = offset}; // code made at run time
    return 1;
}

bool slot_python_frame(const struct slot_reader *reader, wire_frame index, struct frame *frame) {
    if (index >= at_most(reader->slot->python_line_count, WIRE_PYTHON_LINES)) return false;
    struct wire_python_line line = reader->slot->python_lines[index];
    char file[SLOT_TEXT_BYTES], function[256];
    *frame = member_python_frame(
        reader->recorder, reader->member, or_empty(slot_text(reader->slot, line.file, file, sizeof file)),
        or_empty(slot_text(reader->slot, line.function, function, sizeof function)), line.line);
    return true;
}

size_t slot_stack(const struct slot_reader *reader, uint32_t site, struct frame *frames) {
    const struct wire_slot *slot = reader->slot;
    if (!site || site >= at_most(slot->site_count, WIRE_SITES)) return 0;
    size_t first = slot->sites[site].first_frame, count = 0;
    size_t native_depth = at_most(slot->sites[site].native_depth, WIRE_NATIVE_DEPTH);
    size_t python_depth = at_most(slot->sites[site].python_depth, WIRE_PYTHON_DEPTH);
    if (first + native_depth + python_depth > at_most(slot->frame_count, WIRE_FRAMES)) return 0;
    for (size_t i = 0; i < native_depth && count + MAX_INLINED + python_depth <= MAX_STACK_FRAMES; i++) {
        size_t added = native_frames(reader, slot->frames[first + i], frames + count);
        if (python_depth && frame_is_interpreter(&frames[count + added - 1]))
            break; // the Python frames go on from here
        count += added;
    }
    for (size_t i = 0; i < python_depth; i++)
        count += slot_python_frame(reader, slot->frames[first + native_depth + i], frames + count);
    symbols_settle(frames, count);
    return count;
}

static bool only_passes_on(const struct frame *frame) {
    return !frame->is_python && (!frame->module || frame_tags(frame, TAG(PASSES_ON)));
}

void attribute_site(struct row_site *site, const struct frame *frames, size_t count) {
    const struct pool *pool = pool_of_buffers(site->kind);
    if (pool) site->pool = pool->name;
    size_t at = 0;
    for (; at < count && only_passes_on(&frames[at]); at++)
        if (frame_tags(&frames[at], TAG(FOREIGN_CALL))) return;
    if (at == count || frames[at].is_python) return;
    site->library = path_name(frames[at].module);
    bool may_be_pooled = site_kind_role(site->kind) == ROLE_GPU_MEMORY && site->kind != SITE_ARRAY;
    if (may_be_pooled && (pool = pool_of_call(&frames[at], frames, count))) site->pool = pool->name;
}
