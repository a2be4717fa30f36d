// Samples each process's memory and descriptors. A process that has taken no page fault costs no read, and the walks
// of page tables that divide up shared pages keep to a budget.
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/strings.h"
#include "base/units.h"
#include "record/host/watch.h"
#include "schema/names_host.h"
#include "schema/requests.h"

static const double WALK_SHARE_OF_CORE = 0.0025, MOST_WALK_SECONDS_SAVED = 0.25, WALK_SECONDS_PER_BYTE = 0.006 / GIB;
static const double SHORTEST_WALK_PAUSE = 0.35, LONGEST_WALK_PAUSE = 60, WORTH_DIVIDING_BYTES = 8 * MIB;
static const double FRUITFUL_WALK_DISCOUNT =
    0.2; // a walk that finds pages being copied is charged this much of its cost
static const double DESCRIPTOR_SECONDS_PER_PROCESS = 0.03, DESCRIPTOR_SECONDS_PER_DESCRIPTOR = 0.0002;
enum { RISES_FOR_SAMPLES = 2, RISES_FOR_OBJECTS = 5, RISES_FOR_DESCRIPTORS = 4 };

static void sample(struct recorder *recorder, const struct member *member, const char *metric, double value) {
    record_sample(recorder, metric, member->row.id, NO_DEVICE, value);
}

static uint64_t faults_of(const struct member *member) {
    return member->minor_faults + member->major_faults;
}

static struct watched_process *begin_watching(struct recorder *recorder, struct host_watch *watch,
                                              struct member *member) {
    struct watched_process *process = watched(member);
    if (process && process->execs == member->execs) return process;
    if (!process) member->sampler_state[SAMPLER_HOST] = process = xcalloc(1, sizeof *process);
    watch_unname(recorder, watch, member);
    if (process->is_forked) record_fact(recorder, member->row.id, FACT_FORKED, "0");
    *process = (struct watched_process){.execs = member->execs,
                                        .first_seen = recorder->now,
                                        .shared_fraction = 1,
                                        .copied_bytes = NAN,
                                        .shares_read_at = -INFINITY};
    watch->generation++;
    return process;
}

static void read_memory(struct recorder *recorder, struct host_watch *watch, struct member *member) {
    struct watched_process *process = watched(member);
    if (faults_of(member) == process->faults && member->resident_bytes == process->resident_bytes) return;
    struct process_memory memory;
    if (!read_process_memory(&watch->text, member->row.pid, &memory)) return;
    if (memory.shared > 0 || process->memory.shared > 0) sample(recorder, member, METRIC_HOST_SHARED, memory.shared);
    if (memory.swapped > 0 || process->memory.swapped > 0)
        sample(recorder, member, METRIC_HOST_SWAPPED, memory.swapped);
    sample(recorder, member, METRIC_HOST_ANONYMOUS, memory.anonymous + memory.swapped);
    sample(recorder, member, METRIC_HOST_WRITABLE, memory.writable);
    sample(recorder, member, METRIC_HOST_RESIDENT, (double)member->resident_bytes);
    process->memory = memory;
    process->faults = faults_of(member);
    process->resident_bytes = member->resident_bytes;
}

static void note_copy(struct recorder *recorder, struct host_watch *watch, struct member *member) {
    struct watched_process *process = watched(member);
    if (member->slot ? !member->slot->forked : !member->is_copy) return;
    if (!process->is_forked) {
        process->is_forked = true;
        process->anonymous_elsewhere = process->memory.anonymous; // all its parent's, until a walk says otherwise
        record_fact(recorder, member->row.id, FACT_FORKED, "1");
    }
    const struct member *parent = member->slot ? recorder_member(recorder, member->slot->parent_pid) : NULL;
    if (parent && watched(parent)) watched(parent)->has_copy_in = watch->ticks;
}

static bool needs_walk(const struct recorder *recorder, const struct host_watch *watch, const struct member *member) {
    const struct watched_process *process = watched(member);
    bool may_be_related =
        process->is_forked || process->has_copy_in == watch->ticks || (!member->slot && recorder->members.count > 1);
    bool shares = (may_be_related && process->memory.anonymous > WORTH_DIVIDING_BYTES) ||
                  process->anonymous_elsewhere > WORTH_DIVIDING_BYTES || process->memory.shared > WORTH_DIVIDING_BYTES;
    double since = recorder->now - process->shares_read_at;
    // Its share also changes when another process comes, goes or writes to a page.
    double pause = process->shares_faults == process->faults ? 4 * process->walk_pause : process->walk_pause;
    if (process->shares_generation != watch->generation) pause = fmin(pause, 8 * SHORTEST_WALK_PAUSE);
    return shares && since >= fmax(pause, SHORTEST_WALK_PAUSE);
}

static void walk(struct recorder *recorder, struct host_watch *watch, struct member *member) {
    struct watched_process *process = watched(member);
    double before = clock_thread_cpu();
    struct page_shares shares;
    bool got = read_page_shares(&watch->text, member->row.pid, &shares);
    double cost = clock_thread_cpu() - before, copied = got ? shares.private_dirty - shares.anonymous : NAN;
    bool is_fruitful = copied - process->copied_bytes > fmax(MIB, process->memory.anonymous / 512);
    watch->walk_seconds -= is_fruitful ? FRUITFUL_WALK_DISCOUNT * cost : cost;
    process->walk_pause = is_fruitful ? SHORTEST_WALK_PAUSE
                                      : fmin(fmax(1.5 * process->walk_pause, SHORTEST_WALK_PAUSE), LONGEST_WALK_PAUSE);
    process->copied_bytes = copied;
    process->shares_read_at = recorder->now;
    process->shares_faults = process->faults;
    process->shares_generation = watch->generation;
    if (!got) return;
    process->anonymous_elsewhere = fmax(shares.anonymous - shares.anonymous_share, 0);
    if (process->memory.shared > 0) process->shared_fraction = fmin(shares.shared_share / process->memory.shared, 1);
    sample(recorder, member, METRIC_HOST_PRIVATE, shares.private_dirty);
    sample(recorder, member, METRIC_HOST_SHARES_READ, recorder->now);
}

// The process that has waited longest goes first. One too large for the savings runs them into debt.
static void divide_shared_pages(struct recorder *recorder, struct host_watch *watch) {
    double earned = (recorder->now - watch->last_tick) * WALK_SHARE_OF_CORE;
    watch->walk_seconds = fmin(watch->walk_seconds + earned, MOST_WALK_SECONDS_SAVED);
    while (watch->walk_seconds > 0) {
        struct member *next = NULL;
        for (size_t i = 0; i < recorder->members.count; i++) {
            struct member *member = recorder->members.items[i];
            if (!needs_walk(recorder, watch, member)) continue;
            if (!next || watched(member)->shares_read_at < watched(next)->shares_read_at) next = member;
        }
        if (!next) return;
        double cost = (double)next->resident_bytes * WALK_SECONDS_PER_BYTE;
        if (fmin(cost, MOST_WALK_SECONDS_SAVED) > watch->walk_seconds) return;
        walk(recorder, watch, next);
    }
}

static void count_descriptors(struct recorder *recorder, struct member *member) {
    struct watched_process *process = watched(member);
    if (recorder->now < process->descriptors_due) return;
    double count = read_descriptor_count(member->row.pid);
    process->descriptors_due = recorder->now + DESCRIPTOR_SECONDS_PER_PROCESS * (double)recorder->members.count +
                               DESCRIPTOR_SECONDS_PER_DESCRIPTOR * process->descriptors;
    if (!(count > 0) || count == process->descriptors) return;
    process->descriptors = count;
    sample(recorder, member, METRIC_DESCRIPTORS, count);
    double limit = read_descriptor_limit(member->row.pid);
    if (!isnan(limit)) record_fact(recorder, member->row.id, FACT_DESCRIPTOR_LIMIT, "%.0f", limit);
}

static double arena_bytes(const struct wire_slot *slot) {
    uint32_t count = atomic_load(&slot->counter_count);
    for (uint32_t i = 0; i < count && i < WIRE_COUNTERS; i++)
        if (strncmp(slot->counters[i].name, WIRE_PYTHON_ARENAS, sizeof slot->counters[i].name) == 0)
            return (double)atomic_load(&slot->counters[i].value);
    return 0;
}

static double stacks_with_memory(const struct wire_slot *slot) {
    uint32_t count = atomic_load(&slot->site_count), holding = 0;
    for (uint32_t i = 1; i < count && i < WIRE_SITES; i++) {
        const struct wire_site *site = &slot->sites[i];
        bool is_sampled = site->kind == SITE_HEAP || site->kind == SITE_PYTHON_OBJECTS || site->kind == SITE_MAPPING;
        holding += is_sampled && atomic_load_explicit(&site->bytes.value, memory_order_relaxed) > 0;
    }
    return holding;
}

static void request_detail(struct recorder *recorder, struct member *member) {
    if (!member->slot) return;
    struct watched_process *process = watched(member);
    double age = recorder->now - process->first_seen, bytes = process->memory.anonymous + process->memory.swapped;
    uint32_t requests = 0;
    if (climb_update(&process->memory_climb, age, bytes, fmax(MIB / 2, bytes / 4096)) >= RISES_FOR_SAMPLES)
        requests |= REQUEST_MORE_SAMPLES;
    if (climb_update(&process->arena_climb, age, arena_bytes(member->slot), MIB) >= RISES_FOR_OBJECTS)
        requests |= REQUEST_PYTHON_OBJECTS;
    if (climb_update(&process->descriptor_climb, age, process->descriptors, 2) >= RISES_FOR_DESCRIPTORS)
        requests |= REQUEST_DESCRIPTORS;
    if (process->memory_climb.rose_at == age)
        sample(recorder, member, METRIC_HOST_STACKS, stacks_with_memory(member->slot));
    if (member->may_be_polling) requests |= REQUEST_CHECKS;
    if (atomic_load(&member->slot->requests) != requests) atomic_store(&member->slot->requests, requests);
}

static void open_sampler(struct recorder *recorder) {
    struct host_watch *watch = recorder->sampler_state[SAMPLER_HOST] = xcalloc(1, sizeof *watch);
    watch->walk_seconds = MOST_WALK_SECONDS_SAVED;
    watch->cgroup.limit = watch->cgroup.hard_limit = INFINITY;
    watch->cgroup_kills = watch->machine_kills = NAN;
}

static void tick(struct recorder *recorder) {
    struct host_watch *watch = recorder->sampler_state[SAMPLER_HOST];
    watch->ticks++;
    for (size_t i = 0; i < recorder->members.count; i++) {
        struct member *member = recorder->members.items[i];
        begin_watching(recorder, watch, member);
        read_memory(recorder, watch, member);
        note_copy(recorder, watch, member);
        count_descriptors(recorder, member);
        request_detail(recorder, member);
        watch_regions(recorder, watch, member);
        watch_name(recorder, watch, member);
    }
    divide_shared_pages(recorder, watch);
    watch->last_tick = recorder->now;

    const struct member *largest = NULL;
    double job_bytes = 0;
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct member *member = recorder->members.items[i];
        const struct watched_process *process = watched(member);
        if (!member->resident_bytes) continue; // ending, or ended and not yet reaped
        double footprint = fmax(process->memory.anonymous - process->anonymous_elsewhere, 0) + process->memory.swapped +
                           round(process->memory.shared * process->shared_fraction);
        sample(recorder, member, METRIC_HOST_FOOTPRINT, footprint);
        job_bytes += footprint;
        if (!largest || member->resident_bytes > largest->resident_bytes) largest = member;
    }
    if (!largest) return;
    record_sample(recorder, METRIC_HOST_JOB, 0, NO_DEVICE, job_bytes);
    watch_limits(recorder, watch, largest, job_bytes);
}

static void member_left(struct recorder *recorder, struct member *member) {
    struct host_watch *watch = recorder->sampler_state[SAMPLER_HOST];
    if (member->row.exit_code < 0) watch_oom_kills(recorder, watch);
    watch->generation++;
    free(watched(member));
    member->sampler_state[SAMPLER_HOST] = NULL;
}

static void close_sampler(struct recorder *recorder) {
    struct host_watch *watch = recorder->sampler_state[SAMPLER_HOST];
    buffer_free(&watch->text);
    buffer_free(&watch->membership);
    buffer_free(&watch->mounts);
    map_free(&watch->neighbours);
    free(watch);
}

const struct sampler host_sampler = {
    .open = open_sampler, .tick = tick, .member_left = member_left, .close = close_sampler};
