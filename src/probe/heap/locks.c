// A Python lock does not know who holds it. But a `with` keeps the lock's __exit__ on its frame's stack of values.
#include "base/strings.h"
#include "knowledge/waits.h"
#include "probe/heap/waits.h"
#include "probe/thread/frame_slots.h"

enum { METHOD_DEFINITION = 0, METHOD_SELF = 1, DESCRIPTOR_NAME = 1 }; // in words after the header

static uint64_t value_at(struct objects *objects, struct frame_slots slots, size_t index) {
    return object_in_slot(word_at(objects, slots.stack + index * WORD));
}

static bool is_native_method(struct objects *objects, uint64_t object) {
    const struct type *type = type_of(objects, object);
    return type && text_starts(type->name, "builtin_");
}

// The lock that a built-in method is bound to, and the method's name.
static uint64_t lock_of_method(struct objects *objects, uint64_t method, char *name, size_t size) {
    if (!is_native_method(objects, method)) return 0;
    pages_text(objects->pages, word_at(objects, field_of(objects, method, METHOD_DEFINITION)), name, size);
    uint64_t self = field_of(objects, method, METHOD_SELF);
    return object_is(objects, self, LOCK_CLASSES) ? self : 0;
}

// Until 3.13 a lock points to the semaphore that is waited on. Later ones have a byte that says someone waits.
static bool is_awaited(struct objects *objects, uint64_t lock, uint64_t futex) {
    enum { LOCKED_WITH_WAITERS = 3 };
    uint64_t first = field_of(objects, lock, 0);
    return first == futex || (objects->layout->minor >= 13 && (uint8_t)first == LOCKED_WITH_WAITERS);
}

static uint64_t read_number(struct objects *objects, uint64_t *at) {
    enum { BITS = 6, MORE = 1 << BITS, MOST_BYTES = 6 };
    uint64_t number = 0;
    uint8_t byte = MORE;
    for (int i = 0; i < MOST_BYTES && byte & MORE && objects->memory.read(objects->memory.context, (*at)++, &byte, 1);
         i++)
        number = number << BITS | byte % MORE;
    return number;
}

static size_t depth_in_exception_table(struct objects *objects, struct python_frame frame) {
    enum { TABLE = 3, MOST_ENTRIES = 4096, CODE_UNIT = 2 };
    uint64_t table = field_of(objects, frame.code, TABLE), at = table + objects->layout->at.bytes_data;
    uint64_t end = at + field_of(objects, table, 0);
    for (int i = 0; i < MOST_ENTRIES && at < end; i++) {
        uint64_t start = read_number(objects, &at), length = read_number(objects, &at);
        read_number(objects, &at); // The handler's place is not needed.
        uint64_t depth = read_number(objects, &at) / 2;
        if (frame.instruction / CODE_UNIT - start < length) return depth;
    }
    return 0;
}

static size_t depth_in_block_stack(struct objects *objects, struct frame_slots slots) {
    enum { BLOCKS = 20, BLOCK_BYTES = 12, COUNT_BEFORE = 8, LEVEL = 8 };
    uint64_t blocks = slots.variables - (uint64_t)BLOCKS * BLOCK_BYTES;
    uint64_t count = (uint32_t)python_int(objects->memory, blocks - COUNT_BEFORE);
    return count && count <= BLOCKS ? (uint32_t)python_int(objects->memory, blocks + (count - 1) * BLOCK_BYTES + LEVEL)
                                    : 0;
}

// The slots that an exception would leave in place are those of the blocks that the frame is inside. One above them may
// be stale, and point to memory that has since become another thread's __exit__.
static size_t slots_of_blocks(struct objects *objects, struct python_frame frame, struct frame_slots slots) {
    size_t depth =
        objects->layout->minor <= 10 ? depth_in_block_stack(objects, slots) : depth_in_exception_table(objects, frame);
    return depth <= slots.stack_size ? depth : 0;
}

uint64_t awaited_lock(struct objects *objects, struct running_frame innermost, uint64_t futex) {
    struct frame_slots slots =
        frame_slots_of(objects->layout, objects->memory, innermost.address, innermost.frame.code);
    for (size_t i = slots_of_blocks(objects, innermost.frame, slots); i < slots.stack_size; i++) {
        char name[16];
        uint64_t value = value_at(objects, slots, i);
        uint64_t lock =
            object_is(objects, value, LOCK_CLASSES) ? value : lock_of_method(objects, value, name, sizeof name);
        if (lock && is_awaited(objects, lock, futex)) return lock;
    }
    return 0;
}

uint64_t awaited_native_queue(struct objects *objects, struct running_frame innermost) {
    struct frame_slots slots =
        frame_slots_of(objects->layout, objects->memory, innermost.address, innermost.frame.code);
    for (size_t i = slots_of_blocks(objects, innermost.frame, slots); i < slots.stack_size; i++) {
        uint64_t value = value_at(objects, slots, i);
        if (is_native_method(objects, value)) value = field_of(objects, value, METHOD_SELF);
        if (object_is(objects, value, NATIVE_QUEUE_CLASSES)) return value;
    }
    return 0;
}

// From 3.14 the method and its object take a slot each.
static bool is_release(struct objects *objects, struct frame_slots slots, size_t index, uint64_t lock) {
    char name[16] = "";
    uint64_t value = value_at(objects, slots, index);
    if (lock_of_method(objects, value, name, sizeof name) == lock) return text_is(name, LOCK_RELEASE);
    if (objects->layout->minor < 14 || value_at(objects, slots, index + 1) != lock || !type_of(objects, value))
        return false;
    const struct label *label = label_of(objects, field_of(objects, value, DESCRIPTOR_NAME));
    return label && text_is(label->text, LOCK_RELEASE);
}

bool holds_lock(struct objects *objects, const struct running_frame *frames, size_t count, uint64_t lock) {
    for (size_t i = 0; i < count; i++) {
        struct frame_slots slots =
            frame_slots_of(objects->layout, objects->memory, frames[i].address, frames[i].frame.code);
        for (size_t slot = slots_of_blocks(objects, frames[i].frame, slots); slot-- > 0;)
            if (is_release(objects, slots, slot, lock)) return true;
    }
    return false;
}
