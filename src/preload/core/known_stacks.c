#include "preload/core/known_stacks.h"

#include <string.h>

#include "preload/core/index.h"
#include "preload/core/modules.h"
#include "preload/core/sites.h"

enum { ENTRIES = 8192, MOST_STACKS = ENTRIES / 2, SLOTS = 1 << 17 };
enum { DEEPEST = WIRE_NATIVE_DEPTH + 8 }; // with this library's own frames
static const uint64_t NO_KERNEL = UINT64_MAX;

// Entries are filled in under the lock and never change, so that a launch reads them without it.
struct table {
    struct known_stack {
        const void *_Atomic bottom; // NULL in an unused entry
        uint64_t kernel;
        uint32_t site, first_slot, depth;
    } entries[ENTRIES];
    struct return_slot slots[SLOTS];
};

static struct table *_Atomic table;
static _Atomic uint32_t stack_count, slot_count;

static size_t home_of(const void *bottom, uint64_t kernel) {
    return mix((uint64_t)bottom, kernel) % ENTRIES;
}

// From the inside out: a return address that matches proves that its caller's frame is there to be read.
static bool is_current(const struct return_slot *slots, size_t depth) {
    for (size_t i = 0; i < depth; i++)
        if (*slots[i].place != slots[i].address) return false;
    return true;
}

static bool has_room(void) {
    return stack_count < MOST_STACKS && slot_count + DEEPEST <= SLOTS;
}

static void remember(const void *bottom, uint64_t kernel, uint32_t site, const struct return_slot *slots,
                     size_t depth) {
    if (!table) table = pages_map(sizeof *table);
    if (!table) stack_count = MOST_STACKS;
    if (!has_room()) return;
    size_t at = home_of(bottom, kernel);
    while (table->entries[at].bottom) at = (at + 1) % ENTRIES;
    struct known_stack *entry = &table->entries[at];
    memcpy(&table->slots[slot_count], slots, depth * sizeof *slots);
    entry->kernel = kernel;
    entry->site = site;
    entry->first_slot = slot_count;
    entry->depth = (uint32_t)depth;
    entry->bottom = bottom;
    slot_count += depth;
    stack_count++;
}

__attribute__((noinline, cold)) static uint32_t learn(const void *bottom, uint64_t kernel) {
    if (!has_room() || !hook_enter()) return 0;
    struct return_slot slots[WIRE_NATIVE_DEPTH];
    size_t depth = native_return_slots(bottom, slots, WIRE_NATIVE_DEPTH);
    uint32_t site = site_of_launch(0, NATIVE_STACK);
    tables_lock();
    if (site)
        remember(bottom, kernel, site, slots, depth);
    else
        stack_count++; // the table of sites is crowded, and unwinding at every launch would be too slow
    tables_unlock();
    hook_leave();
    return site;
}

static inline const struct known_stack *find(const struct table *known, const void *bottom, uint64_t kernel) {
    for (size_t at = home_of(bottom, kernel); known; at = (at + 1) % ENTRIES) {
        const struct known_stack *entry = &known->entries[at];
        const void *its_bottom = atomic_load_explicit(&entry->bottom, memory_order_acquire);
        if (!its_bottom) break;
        if (its_bottom == bottom && entry->kernel == kernel &&
            is_current(&known->slots[entry->first_slot], entry->depth))
            return entry;
    }
    return NULL;
}

uint32_t native_launch_site(uint64_t kernel) {
    const void *bottom = __builtin_dwarf_cfa();
    const struct known_stack *entry = find(atomic_load_explicit(&table, memory_order_acquire), bottom, kernel);
    return entry ? entry->site : learn(bottom, kernel);
}

static size_t addresses_in(const struct return_slot *slots, size_t depth, uint64_t *addresses) {
    size_t count = 0;
    for (size_t i = 0; i < depth && count < WIRE_NATIVE_DEPTH; i++)
        if (!is_own_code(slots[i].address)) addresses[count++] = slots[i].address - 1;
    return count;
}

// A stack whose slots do not give all of it, as in a signal handler, is never known. Half the table is left for
// launches, which have no other way to a stack.
__attribute__((noinline, cold)) static const struct known_stack *learn_addresses(const void *bottom) {
    if (slot_count >= SLOTS / 2 || stack_count >= MOST_STACKS / 2) return NULL;
    struct return_slot slots[DEEPEST];
    uint64_t addresses[WIRE_NATIVE_DEPTH];
    size_t depth = native_return_slots(bottom, slots, DEEPEST);
    if (!depth) return NULL;
    bool is_whole = addresses_in(slots, depth, addresses) == native_stack_walk(addresses, WIRE_NATIVE_DEPTH);
    tables_lock();
    if (is_whole)
        remember(bottom, NO_KERNEL, 0, slots, depth);
    else
        stack_count++;
    tables_unlock();
    return find(table, bottom, NO_KERNEL);
}

const struct known_stack *native_stack_recall(void) {
    const void *bottom = __builtin_dwarf_cfa();
    const struct known_stack *entry = find(atomic_load_explicit(&table, memory_order_acquire), bottom, NO_KERNEL);
    return entry ? entry : learn_addresses(bottom);
}

size_t known_stack_addresses(const struct known_stack *stack, uint64_t *addresses) {
    return addresses_in(&table->slots[stack->first_slot], stack->depth, addresses);
}

static void reset(void) {
    pages_unmap(table, sizeof *table);
    table = NULL;
    stack_count = slot_count = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
