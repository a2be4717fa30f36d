// A Python lock does not know who holds it. But a `with` keeps the lock's __exit__ on its frame's stack of values.
#include "base/strings.h"
#include "knowledge/waits.h"
#include "probe/heap/waits.h"
#include "probe/thread/frame_slots.h"

enum { METHOD_DEFINITION = 0, METHOD_SELF = 1, DESCRIPTOR_NAME = 1 }; // in words after the header

static uint64_t value_at(struct objects *objects, struct frame_slots slots, size_t index) {
    return object_in_slot(word_at(objects, slots.stack + index * WORD));
}

// The lock that a built-in method is bound to, and the method's name. A slot above the top may point to a dead one.
static uint64_t lock_of_method(struct objects *objects, uint64_t method, char *name, size_t size) {
    const struct type *type = type_of(objects, method);
    if (!type || !text_starts(type->name, "builtin_")) return 0;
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

uint64_t awaited_lock(struct objects *objects, struct running_frame innermost, uint64_t futex) {
    struct frame_slots slots =
        frame_slots_of(objects->layout, objects->memory, innermost.address, innermost.frame.code);
    for (size_t i = slots.stack_size; i-- > 0;) {
        char name[16];
        uint64_t value = value_at(objects, slots, i);
        uint64_t lock =
            object_is(objects, value, LOCK_CLASSES) ? value : lock_of_method(objects, value, name, sizeof name);
        if (lock && is_awaited(objects, lock, futex)) return lock;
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

bool holds_lock(struct objects *objects, const struct running_frame *frames, size_t count, uint64_t lock,
                bool awaits_it) {
    int minor = objects->layout->minor;
    for (size_t i = 0; i < count; i++) {
        struct frame_slots slots =
            frame_slots_of(objects->layout, objects->memory, frames[i].address, frames[i].frame.code);
        // Most versions put __exit__ there before they call __enter__.
        int releases = !i && awaits_it && minor != 12 && minor != 13 ? -1 : 0;
        uint64_t last = 0;
        for (size_t slot = 0; slot < slots.stack_size; slot++) {
            if (!is_release(objects, slots, slot, lock) || (minor < 14 && value_at(objects, slots, slot) == last))
                continue;
            last = value_at(objects, slots, slot);
            releases++;
        }
        if (releases > 0) return true;
    }
    return false;
}
