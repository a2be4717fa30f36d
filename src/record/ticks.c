// The order of a tick, and how often ticks come.
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"
#include "record/environment/identity.h"
#include "record/private.h"
#include "record/slot/reader.h"
#include "schema/names.h"
#include "schema/names_waits.h"

static const struct sampler *const SAMPLERS[SAMPLER_COUNT] = {
    [SAMPLER_NVML] = &nvml_sampler, [SAMPLER_ENVIRONMENT] = &environment_sampler,
    [SAMPLER_HOST] = &host_sampler, [SAMPLER_THREADS] = &threads_sampler,
    [SAMPLER_HEAP] = &heap_sampler,
};

static const double FASTEST_TICK = 0.1, SLOWEST_TICK = 0.9, JITTER = 0.02;
// Ticks may use this share of a core. The credit pays for start-up, when symbols are loaded, and keeps short runs,
// which have few samples to be judged on, at the full rate.
static const double CPU_SHARE = 0.01, CPU_CREDIT = 1.5;

static const struct sampler *sampler_of(const struct recorder *recorder, size_t id) {
    static const struct sampler NONE = {0};
    return recorder->own->options.is_glance && id != SAMPLER_THREADS ? &NONE : SAMPLERS[id];
}

static double run_started(const struct recorder_options *options) {
    return clock_wall() - (clock_monotonic() - options->started);
}

static void describe_run(struct recorder *recorder) {
    const struct recorder_options *options = &recorder->own->options;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    record_fact(recorder, 0, FACT_VERSION, GPUWHY_VERSION);
    record_fact(recorder, 0, FACT_MODE, "%s", options->attached ? "attach" : "run");
    record_fact(recorder, 0, FACT_STARTED, "%.6f", run_started(options));
    record_fact(recorder, 0, FACT_HOST, "%s", host);
    record_fact(recorder, 0, FACT_USER, "%s", recorder->own->user);
    record_fact(recorder, 0, FACT_STALL_AFTER, "%g", options->stall_after);
    const char *home = getenv("HOME");
    if (home) record_fact(recorder, 0, FACT_HOME, "%s", home);
    if (options->label) record_fact(recorder, 0, FACT_LABEL, "%s", options->label);
    if (options->suppress) record_fact(recorder, 0, FACT_SUPPRESS, "%s", options->suppress);
    if (options->unhooked) record_fact(recorder, 0, FACT_NOT_CHECKED "call sites", "%s", options->unhooked);
    record_identity(recorder);
}

struct recorder *recorder_open(struct recorder_options options) {
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->own = xcalloc(1, sizeof *recorder->own);
    recorder->own->options = options;
    recorder->own->user = user_name(getuid());
    recorder->own->cpu_credit = CPU_CREDIT;
    recorder->stall_after = options.stall_after;
    recorder->requests = options.requests ? options.requests : &recorder->own->no_requests;
    recorder->host_room = INFINITY;
    recorder->attached = options.attached;
    recorder->symbols = symbols_new(options.attached ? process_started_wall(options.pid) : run_started(&options));
    describe_run(recorder);
    tree_start(recorder);
    for (size_t i = 0; i < SAMPLER_COUNT; i++)
        if (sampler_of(recorder, i)->open) sampler_of(recorder, i)->open(recorder);
    return recorder;
}

static void read_slots(struct member **members, size_t count, bool last) {
    for (size_t i = 0; i < count; i++)
        if (members[i]->slot) slot_read(members[i]->own->reader, last);
}

static void retire_members(struct recorder *recorder, struct member **members, size_t *count) {
    for (size_t i = 0; i < *count; i++)
        for (size_t s = 0; s < SAMPLER_COUNT; s++)
            if (sampler_of(recorder, s)->member_left) sampler_of(recorder, s)->member_left(recorder, members[i]);
    for (size_t i = 0; i < *count; i++) tree_retire(recorder, members[i]);
    *count = 0;
}

static void sample(struct recorder *recorder, bool last) {
    struct recorder_private *own = recorder->own;
    recorder->now = clock_monotonic() - own->options.started;
    tree_refresh(recorder);
    // Until NVML has numbered the devices the slots must wait for it. Afterwards they go first, so that their figures
    // are of the instant that they are stamped with.
    bool slots_first = own->devices_known;
    if (slots_first) read_slots(recorder->members.items, recorder->members.count, last);
    for (size_t i = 0; i < SAMPLER_COUNT; i++)
        if (sampler_of(recorder, i)->tick) sampler_of(recorder, i)->tick(recorder);
    if (!slots_first) read_slots(recorder->members.items, recorder->members.count, last);
    read_slots(own->leaving.items, own->leaving.count, true);
    retire_members(recorder, own->leaving.items, &own->leaving.count);
}

double recorder_tick(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    double before = clock_thread_cpu();
    sample(recorder, false);
    record_row(recorder, &(struct row){ROW_CLOCK, .clock = recorder->now});
    double cost = clock_thread_cpu() - before;

    own->cpu_per_tick += (cost - own->cpu_per_tick) / 8;
    own->cpu_credit += (recorder->now - own->last_tick) * CPU_SHARE - cost;
    own->cpu_credit = fmax(0, fmin(own->cpu_credit, CPU_CREDIT));
    own->last_tick = recorder->now;
    double pause = own->cpu_credit > own->cpu_per_tick
                       ? FASTEST_TICK
                       : fmax(FASTEST_TICK, fmin(own->cpu_per_tick / CPU_SHARE, SLOWEST_TICK));
    // Even ticks would see a loop that has their period always at the same line.
    return pause + JITTER * (2 * drand48() - 1);
}

bool recorder_job_lives(const struct recorder *recorder) {
    return recorder->members.count && recorder->members.items[0]->row.id == 1;
}

size_t recorder_member_count(const struct recorder *recorder) {
    return recorder->members.count;
}

void recorder_reaped(struct recorder *recorder, int pid, int wait_status) {
    tree_note_status(recorder, pid, wait_status);
}

void recorder_signalled(struct recorder *recorder, int signal, int sender, double when) {
    struct row_event event = event_now(recorder, EVENT_SIGNAL, 0);
    event.time = fmax(0, when - recorder->own->options.started);
    event.code = signal;
    event.target = sender;
    record_event(recorder, event);
}

void recorder_kill(struct recorder *recorder, int signal) {
    record_fact(recorder, 0, FACT_KILLED_ON_STALL, "1");
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct member *member = recorder->members.items[i];
        struct process_stat stat; // its pid may have been given out again
        if (process_stat_read(member->row.pid, &stat) && stat.start_ticks == member->own->start_ticks)
            kill(member->row.pid, signal);
    }
}

void recorder_close(struct recorder *recorder) {
    sample(recorder, true);
    retire_members(recorder, recorder->members.items, &recorder->members.count);
    map_free(&recorder->own->members_by_pid);
    for (size_t i = 0; i < SAMPLER_COUNT; i++)
        if (sampler_of(recorder, i)->close) sampler_of(recorder, i)->close(recorder);
    record_fact(recorder, 0, FACT_FINISHED, "1");
    record_row(recorder, &(struct row){ROW_CLOCK, .clock = recorder->now});
    tree_release(recorder);
    emit_release(recorder);
    symbols_free(recorder->symbols);
    free(recorder->own->user);
    free(recorder->own);
    free(recorder);
}
