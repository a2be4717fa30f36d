// The signs of progress that processes give, and how long it is since the last. src/rules/stalled/stalled.md lists what
// counts.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "knowledge/programs.h"
#include "record/threads/state.h"
#include "schema/names.h"
#include "schema/names_gl.h"
#include "schema/names_jax.h"
#include "schema/names_threads.h"
#include "schema/names_waits.h"

// A flow is progress once it has outrun its floor by what `burst_rate` adds up to in --stall-after seconds. So a
// heartbeat's spike is not, and anything steady above floor + burst_rate is.
struct threshold {
    double floor, burst_rate, least_burst;
};

static const struct threshold CPU_SECONDS = {0.03, 0.02, 0.05}, PAGE_FAULTS = {100, 50, 200},
                              BYTES = {4 * KIB, 4 * KIB, 16 * KIB};
static const struct threshold BYSTANDER_CPU_SECONDS = {0.15, 0.05, 0.2};
static const double RESIDENT_STEP = 256 * KIB, LONG_GPU_WAIT = 0.5, IDLE_BEFORE_METERING = 0.2;

static bool overflows(struct meter *meter, struct threshold threshold, double total, double seconds,
                      double stall_after) {
    double burst = fmax(threshold.burst_rate * stall_after, threshold.least_burst);
    double level = fmax(meter->level + fmax(total - meter->total, 0) - threshold.floor * seconds, 0);
    *meter = (struct meter){fmin(level, burst), fmax(total, meter->total)};
    return level > burst;
}

void note_sign(struct threads *threads, struct watched_process *process, enum sign sign) {
    double now = threads->recorder->now;
    if (process && sign == SIGN_WORK) process->moved_at = now;
    if (process && process->is_bystander) return;
    threads->progress_at = now;
    if (sign == SIGN_WORK) threads->moved_at = now;
}

static bool is_long(const struct threads *threads, double seconds) {
    const double least = 0.3; // an attach may be short, and the job may have been stuck for hours
    bool from_the_start = threads->recorder->attached && threads->moved_at < 1;
    return seconds >= (from_the_start ? least : fmax(threads->recorder->stall_after / 4, least));
}

bool job_is_quiet(const struct threads *threads) {
    return is_long(threads, threads->unmoved);
}

// The series need only show when a period began, that it passed --stall-after, and how long it came to be.
static void send_seconds(struct threads *threads, const char *metric, int process, double seconds, double *sent) {
    struct recorder *recorder = threads->recorder;
    if (!is_long(threads, seconds)) seconds = 0;
    bool is_due = seconds < *sent || seconds >= *sent + fmax(*sent / 8, 0.5) || (seconds > 0 && *sent == 0) ||
                  (*sent < recorder->stall_after && seconds >= recorder->stall_after);
    if (is_due) record_sample(recorder, metric, process, NO_DEVICE, *sent = seconds);
}

double blocked_seconds(const struct threads *threads, const struct watched_process *process) {
    double since = threads->recorder->now;
    for (size_t i = 0; i < process->threads.count; i++) {
        const struct watched_thread *thread = &process->threads.items[i];
        bool waits =
            thread->seen.in_gpu_wait || (!text_is(thread->seen.state, STATE_RUNNING) && !thread->seen.is_pause);
        if (i ? thread->seen.at_own_lock : thread->seen.in_own_code && waits) since = fmin(since, thread->moved_at);
    }
    return threads->recorder->now - since;
}

// A progress bar or a logger has a thread that draws or sends by the clock, whether or not the job gets on.
static void set_helpers_aside(const struct threads *threads, struct watched_process *process) {
    enum { MOST_HELPERS = 8 };
    const double least_wait = 0.3;
    const struct watched_thread *main_thread = process->threads.items;
    bool main_waits = threads->recorder->now - main_thread->moved_at >= least_wait &&
                      !text_is(main_thread->seen.state, STATE_RUNNING);
    for (size_t i = 1, helpers = 0; i < process->threads.count; i++) {
        struct watched_thread *thread = &process->threads.items[i];
        struct transfers moved = {0};
        bool is_helper = main_waits && thread->pauses > 0 && !thread->has_run_user_code && helpers++ < MOST_HELPERS;
        uint64_t cpu = is_helper && thread_transfers(thread->id, &moved) ? thread_cpu_nanoseconds(thread->id) : 0;
        if (cpu && thread->ticked_cpu) {
            process->helper_cpu += (double)(cpu - thread->ticked_cpu) / 1e9;
            process->helper_bytes += (double)(moved.read + moved.written - thread->ticked_bytes);
        }
        thread->ticked_cpu = cpu;
        thread->ticked_bytes = moved.read + moved.written;
    }
}

// Changes whenever the process gives the GPU work or takes GPU memory.
static uint64_t gpu_work_of(const struct wire_slot *slot) {
    static const char *const COUNTED[] = {METRIC_COPIES, METRIC_JAX_EXECUTIONS, METRIC_GL_FRAMES, METRIC_GL_DRAWS};
    uint64_t work = (uint64_t)slot->launches;
    for (size_t i = 0; i < slot->counter_count && i < WIRE_COUNTERS; i++)
        for (size_t j = 0; j < COUNT_OF(COUNTED); j++)
            if (strncmp(slot->counters[i].name, COUNTED[j], sizeof slot->counters[i].name) == 0)
                work += (uint64_t)slot->counters[i].value;
    for (size_t i = 0; i < WIRE_DEVICES; i++) work += (uint64_t)slot->devices[i].load;
    return work;
}

// Streams, descriptors and the like that pile up. The heap is only sampled, and shows in the resident size.
static int64_t objects_of(const struct wire_slot *slot) {
    uint64_t count = 0;
    for (size_t i = 1; i < slot->site_count && i < WIRE_SITES; i++)
        if (slot->sites[i].kind != SITE_HEAP && slot->sites[i].kind != SITE_PYTHON_OBJECTS)
            count += (uint64_t)slot->sites[i].count.value;
    return (int64_t)count;
}

// Such a wait spins, and so do the threads of NCCL beside it.
static bool has_long_gpu_wait(const struct watched_process *process) {
    double seconds;
    for (size_t i = 0; i < process->threads.count; i++)
        if (member_gpu_wait(process->member, process->threads.items[i].id.tid, &seconds) && seconds >= LONG_GPU_WAIT)
            return true;
    return false;
}

static bool memory_has_grown(struct watched_process *process, bool is_idle) {
    const struct member *member = process->member;
    bool has_grown = (double)member->resident_bytes > (double)process->resident_mark + RESIDENT_STEP;
    if (has_grown || !is_idle) process->resident_mark = member->resident_bytes;
    if (!is_idle || !member->slot) return has_grown;
    int64_t objects = objects_of(member->slot);
    has_grown |= objects > process->most_objects;
    if (objects > process->most_objects) process->most_objects = objects;
    return has_grown;
}

static struct watched_process *parent_of(const struct recorder *recorder, const struct watched_process *process) {
    for (size_t i = 0; i < recorder->members.count; i++)
        if (recorder->members.items[i]->row.id == process->member->row.parent)
            return watched(recorder->members.items[i]);
    return NULL;
}

// What a loop that sleeps reads, and the programs that it runs, may be only its checks.
static enum sign sign_under(const struct threads *threads, const struct watched_process *process) {
    const double moment = 1;
    return process && threads->recorder->now - fmax(process->paused_at, process->child_slept_at) < moment ? SIGN_TICK
                                                                                                          : SIGN_WORK;
}

void progress_of_ending(struct threads *threads, struct watched_process *process) {
    note_sign(threads, process->member->row.parent ? process : NULL,
              sign_under(threads, parent_of(threads->recorder, process)));
}

void progress_of_process(struct threads *threads, struct watched_process *process) {
    const struct member *member = process->member;
    double now = threads->recorder->now, stall_after = threads->recorder->stall_after;
    bool is_new = isnan(process->metered_at);
    double seconds = is_new ? INFINITY : now - process->metered_at;
    process->metered_at = now;
    process->is_bystander = program_is_bystander(process->threads.items[0].status.name, member->row.command);
    // `sleep` is how a shell's loop waits, so its end is no news for the shell.
    bool is_sleep = text_is(process->threads.items[0].status.name, "sleep");
    struct watched_process *parent = is_new || is_sleep ? parent_of(threads->recorder, process) : NULL;
    if (parent && is_sleep) parent->child_slept_at = now;

    if (process->is_bystander) {
        if (overflows(&process->cpu, BYSTANDER_CPU_SECONDS, member->cpu_seconds, seconds, stall_after)) {
            note_sign(threads, process, SIGN_WORK);
            note_sign(threads, NULL, SIGN_WORK);
        }
        return;
    }
    if (is_new) note_sign(threads, process, sign_under(threads, parent));
    set_helpers_aside(threads, process);
    // Without an address space it is on its way out, and the kernel is taking its GPU context apart.
    bool works = !member->virtual_bytes && (member->state != 'Z' || member->threads > 1);
    double cpu_seconds = member->cpu_seconds - process->helper_cpu;
    if (has_long_gpu_wait(process)) process->cpu = (struct meter){0, cpu_seconds};
    works |= overflows(&process->cpu, CPU_SECONDS, cpu_seconds, seconds, stall_after);
    bool stirs = overflows(&process->faults, PAGE_FAULTS, (double)(member->minor_faults + member->major_faults),
                           seconds, stall_after);
    uint64_t gpu_work = member->slot ? gpu_work_of(member->slot) : 0;
    works |= gpu_work != process->gpu_work;
    process->gpu_work = gpu_work;

    // The rest costs more to read, and matters only when nothing else moves.
    bool is_idle = !works && !stirs && (now - threads->moved_at >= IDLE_BEFORE_METERING || process->blocked_sent > 0);
    struct transfers moved;
    if ((is_idle || is_new) && process_transfers(member->row.pid, &moved)) {
        double total = (double)moved.read + (double)moved.written - process->helper_bytes;
        if (now - process->child_slept_at < 1)
            process->bytes.total = total; // a shell inherits what loading `sleep` read
        stirs |= overflows(&process->bytes, BYTES, total, seconds, stall_after);
    }
    works |= memory_has_grown(process, is_idle) && !is_new;
    if (works || stirs)
        note_sign(threads, process, works || member->threads > 1 ? SIGN_WORK : sign_under(threads, process));
    send_seconds(threads, METRIC_UNMOVED_SECONDS, member->row.id, now - process->moved_at, &process->unmoved_sent);
    send_seconds(threads, METRIC_BLOCKED_SECONDS, member->row.id, blocked_seconds(threads, process),
                 &process->blocked_sent);
}

enum { OF_A_BYSTANDER = 1, OF_A_WORKER };

static void find_own_sockets(struct threads *threads, struct map *owned) {
    for (size_t i = 0; i < threads->recorder->members.count; i++) {
        struct watched_process *process = watched(threads->recorder->members.items[i]);
        const end_list *ends = process ? ends_of(threads, process) : &(end_list){0};
        for (size_t j = 0; j < ends->count; j++)
            if (ends->items[j].is_socket)
                map_set(owned, ends->items[j].inode, process->is_bystander ? OF_A_BYSTANDER : OF_A_WORKER);
    }
}

// Connections within the job are left out: its launcher and its ranks chat all the time. Listing every process's
// descriptors costs far more than the kernel's table does, so it waits until some connection has moved.
static double new_socket_bytes(struct threads *threads) {
    struct map owned = {0}, totals = {0};
    socket_list sockets = {0};
    sockets_with_traffic(&sockets);
    double bytes = 0;
    bool are_owners_known = false;
    for (size_t i = 0; i < sockets.count; i++) {
        const struct socket_facts *socket = &sockets.items[i];
        if (!socket->inode) continue; // not accepted yet, or closed
        uint64_t before = map_get(&threads->socket_bytes, socket->inode);
        map_set(&totals, socket->inode, socket->bytes + 1);
        if (!before || socket->bytes < before) continue;
        if (!are_owners_known) find_own_sockets(threads, &owned);
        are_owners_known = true;
        if (map_get(&owned, socket->inode) != OF_A_WORKER) continue;
        const struct socket_facts *other = socket_other_end(&sockets, socket);
        if (!other || !map_get(&owned, other->inode)) bytes += (double)(socket->bytes + 1 - before);
    }
    map_free(&threads->socket_bytes);
    threads->socket_bytes = totals;
    map_free(&owned);
    free(sockets.items);
    return bytes;
}

static void meter_traffic(struct threads *threads) {
    const double least_period = 0.25, most_period = 5;
    double now = threads->recorder->now, stall_after = threads->recorder->stall_after;
    double period = fmin(fmax(stall_after / 8, least_period), most_period), seconds = now - threads->traffic_at;
    if (seconds < period || now - threads->moved_at < period) return;
    threads->traffic_at = now;
    if (overflows(&threads->traffic, BYTES, threads->traffic.total + new_socket_bytes(threads), seconds, stall_after))
        note_sign(threads, NULL, SIGN_WORK);
}

void progress_of_job(struct threads *threads) {
    const struct recorder *recorder = threads->recorder;
    if (!recorder->members.count) note_sign(threads, NULL, SIGN_WORK);
    meter_traffic(threads);
    // Only what every process has been seen to do since counts, as the visits take turns.
    double seen_until = recorder->now;
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct watched_process *process = watched(recorder->members.items[i]);
        if (process && !process->is_bystander) seen_until = fmin(seen_until, process->visited_at);
    }
    threads->unmoved = fmax(seen_until - threads->moved_at, 0);
    send_seconds(threads, METRIC_QUIET_SECONDS, 0, seen_until - threads->progress_at, &threads->quiet_sent);
    send_seconds(threads, METRIC_UNMOVED_SECONDS, 0, threads->unmoved, &threads->unmoved_sent);
}
