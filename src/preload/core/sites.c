#include "preload/core/sites.h"

#include <string.h>

#include "preload/core/events.h"
#include "preload/core/index.h"
#include "preload/core/known_stacks.h"
#include "preload/core/modules.h"
#include "preload/core/python_stack.h"
#include "python/walk.h"

enum {
    SPARE_SITES = (SITE_CALL + 1) * (WIRE_DEVICES + 1), // kept for the sites without a stack

    STARTS_BACKWARD = 1 << 17, // a flag beside a site or a line in the index
};

// The counts in the slot are copies of these, so a job that scribbles on it cannot send us out of bounds.
static uint32_t last_site, frame_count, python_line_count, rare_calls;
static _Atomic uint32_t backward_site;
static THREAD_LOCAL bool is_autograd_thread;
static THREAD_LOCAL struct python_position latest_position; // innermost, at this thread's last tensor
static THREAD_LOCAL uint32_t latest_site;

struct capture {
    size_t native_depth, python_depth;
    uint32_t lender;                 // the site whose Python frames stand in for this thread's
    const struct known_stack *known; // stands in for the native frames until the site proves new
    uint64_t native[WIRE_NATIVE_DEPTH];
    struct python_position python[WIRE_PYTHON_DEPTH];
};

static uint64_t hash_position(const struct python_position *position) {
    return mix((uint64_t)position->code, (uint64_t)position->salt << 32 | position->instruction);
}

static uint64_t hash_kind(enum site_kind kind, int device, uint32_t lender) {
    return mix(SEED_SITE, (uint64_t)lender << 32 | (uint64_t)(device + 1) << 8 | kind);
}

// Each position is hashed by itself, so that the processor can work on several at once.
static uint64_t hash_capture(uint64_t hash, const struct capture *capture) {
    if (capture->known) hash = mix(hash, (uint64_t)capture->known);
    for (size_t i = 0; i < capture->native_depth; i++) hash = mix(hash, capture->native[i]);
    for (size_t i = 0; i < capture->python_depth; i++) hash = python_mix(hash, hash_position(&capture->python[i]));
    return hash;
}

// Code that is compiled again, as by eval, has new addresses and the same text. What each address last stood for is
// kept in tables that forget, so that the slot's hold only what differs.
enum { ALIASES = 1 << 13 };
static struct alias { uint64_t address_hash, meaning; } line_aliases[ALIASES], site_aliases[ALIASES];
static bool has_site_aliases;
static struct python_line line; // under the lock, and off a stack that may be small

// A hash of the position's text; 0 if it cannot be had.
static uint64_t identify_line(const struct python_position *position) {
    uint64_t hash = hash_position(position);
    struct alias *alias = &line_aliases[hash % ALIASES];
    if (alias->address_hash == hash) return alias->meaning;
    if (!python_stack_describe(position, &line)) return 0;
    uint64_t text = mix_text(mix(mix_text(SEED_PYTHON_LINE, line.file), 0), line.function);
    *alias = (struct alias){hash, mix(text, (uint64_t)line.line << 32 | position->instruction)};
    return alias->meaning;
}

static uint64_t identify_capture(uint64_t hash, const struct capture *capture) {
    for (size_t i = 0; i < capture->native_depth; i++) hash = mix(hash, capture->native[i]);
    for (size_t i = 0; i < capture->python_depth; i++) hash = mix(hash, identify_line(&capture->python[i]));
    return hash;
}

// The line's index plus one, perhaps with STARTS_BACKWARD; 0 if it cannot be had.
static uint32_t intern_python_line(const struct python_position *position) {
    uint64_t hash = identify_line(position);
    uint32_t entry = hash ? index_get(hash) : 0;
    if (entry || python_line_count == WIRE_PYTHON_LINES || !python_stack_describe(position, &line)) return entry;
    session_memory->python_lines[python_line_count] =
        (struct wire_python_line){string_intern_locked(line.file), string_intern_locked(line.function), line.line,
                                  (uint32_t)mix((uint64_t)position->code, position->salt), position->instruction};
    entry = ++python_line_count;
    session_memory->python_line_count = python_line_count;
    // backward() and grad() make the first gradient here, just before the autograd threads take over.
    if (strcmp(line.function, "_make_grads") == 0) entry |= STARTS_BACKWARD;
    index_put(hash, entry);
    return entry;
}

static void borrow_python_frames(uint32_t lender) {
    const struct wire_site *site = &session_memory->sites[lender];
    uint64_t first = (uint64_t)site->first_frame + site->native_depth;
    size_t depth = site->python_depth;
    if (depth > WIRE_PYTHON_DEPTH || first + depth > frame_count) return;
    memcpy(&session_memory->frames[frame_count], &session_memory->frames[first], depth * sizeof(wire_frame));
    frame_count += depth;
}

static uint32_t publish_site(uint64_t hash, enum site_kind kind, int device, uint32_t flags) {
    if (last_site + 1 == WIRE_SITES) return 0;
    struct wire_site *site = &session_memory->sites[++last_site];
    site->kind = (uint8_t)kind;
    site->device = device;
    session_memory->frame_count = frame_count;
    session_memory->site_count = last_site + 1;
    index_put(hash, last_site | flags);
    return last_site | flags;
}

static bool has_room(void) {
    return last_site + SPARE_SITES < WIRE_SITES && frame_count + WIRE_NATIVE_DEPTH + WIRE_PYTHON_DEPTH <= WIRE_FRAMES;
}

static bool is_fuller_than(unsigned eighths) {
    return last_site > WIRE_SITES / 8 * eighths || frame_count > WIRE_FRAMES / 8 * eighths;
}

// Importing and compiling pass through tens of thousands of stacks once each, and generated code through ever more,
// which would leave no room for the job's real work. So in a crowded table a stack is kept once it has proved common.
// Samples and steps wait first, then a pool's buffers. The driver's memory never does, as its stack names the pool.
static bool must_wait(uint64_t hash, enum site_kind kind) {
    enum { COUNTS = 1 << 16, TIMES_TO_ADMIT = 3 };
    static uint8_t times_seen[COUNTS];
    static uint32_t counted;
    bool is_sample = kind > SITE_CALL || site_kind_role(kind) == ROLE_HOST_BLOCKS;
    if ((!is_sample && site_kind_role(kind) != ROLE_IN_POOL) || !is_fuller_than(is_sample ? 2 : 4)) return false;
    if (is_fuller_than(is_sample ? 6 : 7)) {
        session_memory->dropped_sites++;
        return true;
    }
    if (++counted % (COUNTS / 4) == 0) memset(times_seen, 0, sizeof times_seen);
    return ++times_seen[hash % COUNTS] < TIMES_TO_ADMIT;
}

static uint32_t site_without_stack(enum site_kind kind, int device) {
    if (kind > SITE_CALL) return 0;
    uint64_t hash = hash_kind(kind, device, 0);
    uint32_t entry = index_get(hash);
    return entry ? entry : publish_site(hash, kind, device, 0);
}

static uint32_t add_site(uint64_t hash, enum site_kind kind, int device, const struct capture *capture) {
    uint32_t first = frame_count, flags = 0;
    for (size_t i = 0; i < capture->native_depth; i++) session_memory->frames[frame_count++] = capture->native[i];
    for (size_t i = 0; i < capture->python_depth; i++) {
        uint32_t entry = intern_python_line(&capture->python[i]);
        flags |= entry & STARTS_BACKWARD;
        if (entry) session_memory->frames[frame_count++] = (entry & ~STARTS_BACKWARD) - 1;
    }
    if (capture->lender) borrow_python_frames(capture->lender);
    struct wire_site *site = &session_memory->sites[last_site + 1];
    site->first_frame = first;
    site->native_depth = (uint8_t)capture->native_depth;
    site->python_depth = (uint8_t)(frame_count - first - capture->native_depth);
    site->in_backward = capture->lender != 0;
    return publish_site(hash, kind, device, flags);
}

// The lock is held on entry and on return.
__attribute__((noinline)) static uint32_t find_unseen_site(uint64_t seed, uint64_t address_hash, enum site_kind kind,
                                                           int device, enum stacks stacks, struct capture *capture) {
    struct alias *alias = &site_aliases[address_hash % ALIASES];
    if (alias->address_hash == address_hash) return (uint32_t)alias->meaning;
    if (capture->known) capture->native_depth = known_stack_addresses(capture->known, capture->native);
    uint64_t hash = identify_capture(seed, capture);
    uint32_t entry = index_get(hash);
    if (!entry && !(stacks & EVEN_IF_RARE) && must_wait(hash, kind)) return site_without_stack(kind, device);
    if (!entry && capture->native_depth && has_room()) {
        tables_unlock(); // the loader's lock must never be taken under ours
        for (size_t i = 0; i < capture->native_depth; i++) capture->native[i] = native_frame(capture->native[i]);
        tables_lock();
        entry = index_get(hash);
    }
    if (entry || !has_room()) {
        if (!entry) session_memory->dropped_sites++;
        has_site_aliases = true;
        *alias = (struct alias){address_hash, entry ? entry : site_without_stack(kind, device)};
        return (uint32_t)alias->meaning;
    }
    entry = add_site(hash, kind, device, capture);
    if (hash != address_hash) index_put(address_hash, entry);
    return entry;
}

// The index is large, with all that the imports left in it, so the few sites of a step would each cost a miss in the
// processor's caches. A word here holds a hash's upper bits and its entry, and needs no lock.
enum { RECENT_SITES = 1024, ENTRY_MASK = 2 * STARTS_BACKWARD - 1 };
static _Atomic uint64_t recent_sites[RECENT_SITES];
_Static_assert((int)WIRE_SITES < STARTS_BACKWARD && (int)WIRE_PYTHON_LINES < STARTS_BACKWARD,
               "the flag must lie above them");

static inline uint32_t entry_of(uint64_t seed, enum site_kind kind, int device, enum stacks stacks,
                                struct capture *capture) {
    uint64_t hash = hash_capture(seed, capture), tag = hash & ~(uint64_t)ENTRY_MASK;
    _Atomic uint64_t *recent = &recent_sites[hash % RECENT_SITES];
    uint64_t found = atomic_load_explicit(recent, memory_order_acquire) ^ tag;
    if (found <= ENTRY_MASK) return (uint32_t)found;
    tables_lock();
    uint32_t entry = index_get(hash);
    if (entry)
        atomic_store_explicit(recent, tag | entry, memory_order_release);
    else
        entry = find_unseen_site(seed, hash, kind, device, stacks, capture);
    tables_unlock();
    return entry;
}

static inline uint32_t find_site(enum site_kind kind, int device, enum stacks stacks, uint64_t variant) {
    if (device < 0 || device >= WIRE_DEVICES) device = -1;
    struct capture capture;
    capture.known = stacks & OFTEN_SEEN ? native_stack_recall() : NULL;
    capture.native_depth =
        stacks & NATIVE_STACK && !capture.known ? native_stack_walk(capture.native, WIRE_NATIVE_DEPTH) : 0;
    capture.python_depth = stacks & PYTHON_STACK ? python_stack_walk(capture.python, WIRE_PYTHON_DEPTH) : 0;
    if (kind > SITE_CALL && !capture.known && !capture.native_depth && !capture.python_depth) return 0;
    if (kind == SITE_TENSOR && !capture.python_depth) is_autograd_thread = true;
    capture.lender = is_autograd_thread && !capture.python_depth ? backward_site : 0;
    uint32_t entry = entry_of(hash_kind(kind, device, capture.lender) + variant, kind, device, stacks, &capture);
    uint32_t site = entry & ~STARTS_BACKWARD;
    if (entry & STARTS_BACKWARD) backward_site = site;
    if (kind == SITE_TENSOR) {
        latest_position = capture.python_depth ? capture.python[0] : (struct python_position){0};
        latest_site = site;
    }
    return site;
}

uint32_t site_here(enum site_kind kind, int device, enum stacks stacks) {
    return find_site(kind, device, stacks, 0);
}

uint32_t site_of_launch(uint64_t kernel, enum stacks stacks) {
    return find_site(SITE_LAUNCH, -1, stacks, kernel);
}

uint32_t site_of_python_line(void) {
    struct python_position position;
    if (!python_stack_walk(&position, 1)) return is_autograd_thread ? latest_site : 0;
    if (position.code == latest_position.code && position.instruction == latest_position.instruction)
        return latest_site;
    return site_of_python_call();
}

// The call that goes wrong is often made only once, so a crowded table still takes some rare ones.
uint32_t site_of_python_call(void) {
    enum { MOST_RARE = 2048 };
    if (!hook_enter()) return 0;
    uint32_t before = last_site, site = site_of_launch(0, PYTHON_STACK | (rare_calls < MOST_RARE ? EVEN_IF_RARE : 0));
    rare_calls += site > before;
    hook_leave();
    return site;
}

// Writers hold the lock, so plain loads and stores do, at a fraction of the cost of atomic additions.
#define LOAD(cell) atomic_load_explicit(&(cell), memory_order_relaxed)
#define STORE(cell, value) atomic_store_explicit(&(cell), value, memory_order_relaxed)

static int64_t add_to(_Atomic int64_t *cell, int64_t amount) {
    int64_t value = (int64_t)((uint64_t)LOAD(*cell) + (uint64_t)amount);
    STORE(*cell, value);
    return value;
}

static void move_gauge(struct wire_gauge *gauge, int64_t amount) {
    int64_t value = add_to(&gauge->value, amount);
    if (value < LOAD(gauge->low)) STORE(gauge->low, value);
    if (value > LOAD(gauge->high)) STORE(gauge->high, value);
}

static void charge_device(struct wire_device *device, struct wire_site *site, int64_t bytes) {
    if (LOAD(site->peak_number) != LOAD(device->peak_number)) {
        STORE(site->peak_bytes, LOAD(site->bytes.value));
        STORE(site->peak_count, LOAD(site->count.value));
        atomic_store_explicit(&site->peak_number, LOAD(device->peak_number), memory_order_release);
    }
    // Managed memory may be anywhere, so it is not counted as the device's.
    bool from_driver = site_kind_role(site->kind) == ROLE_GPU_MEMORY && site->kind != SITE_MANAGED;
    from_driver |= site_kind_role(site->kind) == ROLE_GPU_CACHE;
    if (from_driver) move_gauge(&device->driver_bytes, bytes);
    if (!from_driver && site_kind_role(site->kind) != ROLE_IN_POOL) return;
    int64_t load = add_to(&device->load, bytes);
    if (load <= LOAD(device->peak_load)) return;
    STORE(device->peak_load, load);
    STORE(device->peak_nanoseconds, now_nanoseconds());
    STORE(device->peak_number, LOAD(device->peak_number) + 1);
}

void site_add_locked(uint32_t index, int64_t bytes, int64_t count) {
    if (!index || index > last_site) return;
    struct wire_site *site = &session_memory->sites[index];
    uint32_t device = (uint32_t)site->device;
    if (device < WIRE_DEVICES) charge_device(&session_memory->devices[device], site, bytes);
    move_gauge(&site->bytes, bytes);
    move_gauge(&site->count, count);
    if (count > 0) add_to(&site->created, count);
}

void site_add(uint32_t site, int64_t bytes, int64_t count) {
    tables_lock();
    site_add_locked(site, bytes, count);
    tables_unlock();
}

void sites_snapshot_locked(struct wire_snapshot *snapshot) {
    uint32_t count = 0;
    for (uint32_t i = 1; i <= last_site; i++) {
        const struct wire_site *site = &session_memory->sites[i];
        if (site->bytes.value || site->count.value)
            snapshot->holdings[count++] = (struct wire_holding){i, site->bytes.value, site->count.value};
    }
    snapshot->count = count;
}

static void reset(void) {
    if (has_site_aliases) memset(site_aliases, 0, sizeof site_aliases);
    has_site_aliases = false;
    memset((void *)recent_sites, 0, sizeof recent_sites);
    last_site = frame_count = python_line_count = rare_calls = 0;
    backward_site = latest_site = 0;
    latest_position.code = NULL;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
