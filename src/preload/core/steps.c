#include "preload/core/steps.h"

#include "preload/core/index.h"
#include "preload/core/known_stacks.h"
#include "preload/core/python_stack.h"
#include "preload/core/sites.h"

// A framework's tensors already show its loops, so the launches that follow one need no stack of their own.
enum { LAUNCHES_PER_TENSOR = 256 };
// PyTorch wraps each Python number in an expression in a tensor, also in work that is all on the GPU.
enum { LARGEST_NUMBER_BYTES = 16 };

static THREAD_LOCAL uint32_t previous_site, launches_to_skip;
static THREAD_LOCAL bool follows_cpu_tensor;
static _Atomic uint32_t latest_execution; // once there is one, the driver's calls are only the inside of those
static uint32_t transition_count;
// Saves the look-up, which takes the lock. Sites that were found together have their entries together.
static _Atomic uint16_t recent_transitions[WIRE_SITES];
_Static_assert(WIRE_TRANSITIONS <= UINT16_MAX, "a transition's number must fit");

static _Atomic uint16_t *recent_transition(uint32_t from, uint32_t to) {
    return &recent_transitions[(3 * from + to) % WIRE_SITES];
}

// Gives its number plus one; 0 if the table is full.
__attribute__((noinline)) static uint32_t find_transition(uint32_t from, uint32_t to) {
    uint64_t hash = mix(SEED_TRANSITION, (uint64_t)from << 32 | to);
    tables_lock();
    uint32_t number = index_get(hash);
    if (!number && transition_count < WIRE_TRANSITIONS) {
        session_memory->transitions[transition_count].from = from;
        session_memory->transitions[transition_count].to = to;
        session_memory->transition_count = number = ++transition_count;
        index_put(hash, number);
    }
    tables_unlock();
    if (number) atomic_store_explicit(recent_transition(from, to), number - 1, memory_order_release);
    return number;
}

// A plain load and store cost a fraction of an atomic addition, and threads seldom race for one count.
static void count(struct wire_transition *transition) {
    uint64_t before = (uint64_t)atomic_load_explicit(&transition->count, memory_order_relaxed);
    atomic_store_explicit(&transition->count, (int64_t)(before + 1), memory_order_relaxed);
    previous_site = transition->to % WIRE_SITES;
}

static bool count_as_before(struct wire_slot *slot, uint32_t site) {
    struct wire_transition *latest =
        &slot->transitions[atomic_load_explicit(recent_transition(previous_site, site), memory_order_acquire)];
    if (latest->from != previous_site || latest->to != site) return false;
    count(latest);
    return true;
}

static void note(uint32_t site) {
    if (!site || count_as_before(session_memory, site)) return;
    uint32_t number = find_transition(previous_site, site);
    if (number) count(&session_memory->transitions[number - 1]);
}

void steps_note_tensor(uint32_t site) {
    launches_to_skip = LAUNCHES_PER_TENSOR;
    if (!session_memory->sites[site].in_backward) note(site);
}

void steps_note_execution(uint32_t site) {
    if (site) atomic_store_explicit(&latest_execution, site, memory_order_relaxed);
    note(site);
}

void steps_note_object(uint32_t site) {
    if (!launches_to_skip && !latest_execution) note(site);
}

uint32_t steps_note_launch(uint64_t kernel) {
    uint32_t execution = atomic_load_explicit(&latest_execution, memory_order_relaxed);
    if (execution) return execution;
    if (launches_to_skip && kernel) {
        launches_to_skip--;
        return site_of_python_line();
    }
    struct wire_slot *slot = session_slot();
    bool is_python = python_is_present();
    uint32_t site = slot && !is_python ? native_launch_site(kernel) : 0;
    if ((!is_python && (!site || count_as_before(slot, site))) || !hook_enter()) return site;
    if (is_python) site = site_of_launch(kernel, PYTHON_STACK);
    note(site);
    hook_leave();
    return site;
}

// A number that follows a real tensor on the CPU may be a result, and the only mark of a step outside the model.
void steps_note_cpu_tensor(size_t bytes) {
    bool is_number = bytes <= LARGEST_NUMBER_BYTES;
    if ((is_number && (!follows_cpu_tensor || launches_to_skip)) || !hook_enter()) return;
    follows_cpu_tensor = !is_number;
    note(site_here(SITE_CPU_TENSOR, -1, PYTHON_STACK));
    hook_leave();
}

static void reset(void) {
    previous_site = launches_to_skip = transition_count = 0;
    latest_execution = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
