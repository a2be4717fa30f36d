// Judges whether the job is getting anywhere. src/rules/stalled/stalled.md lists what counts.
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "record/threads/state.h"
#include "schema/names.h"
#include "schema/names_gl.h"
#include "schema/names_jax.h"
#include "schema/names_threads.h"

// A flow is progress once it has outrun its floor by what `burst_rate` adds up to in --stall-after seconds. So a
// heartbeat's spike is not, and anything steady above floor + burst_rate is.
struct threshold {
    double floor, burst_rate, least_burst;
};

static const struct threshold CPU_SECONDS = {0.03, 0.02, 0.05}, PAGE_FAULTS = {100, 50, 200},
                              BYTES = {4 * KIB, 4 * KIB, 16 * KIB};
static const struct threshold BYSTANDER_CPU_SECONDS = {0.15, 0.05, 0.2};
static const double RESIDENT_STEP = 256 * KIB, LONG_GPU_WAIT = 0.5, IDLE_BEFORE_METERING = 0.2;

// Programs that keep ticking beside a job that is stuck, so that only hard work of theirs is progress. These are
// patterns for a process's name or, if they start with *, for its command.
static const char *const BYSTANDERS[] = {
    "sleep",
    "nvidia-smi",
    "raylet",
    "gcs_server",
    "wandb-core",
    "wandb-service*",
    "gpu_stats",
    "tensorboard",
    "ray::IDLE*",
    "ray-dashboard*",
    "ray::Dashboard*",
    "ray::RuntimeEnv*",
    "*/ray/dashboard/*.py*",
    "*/ray/_private/log_monitor.py*",
    "*/ray/autoscaler/*monitor.py*",
    "*/ray/_private/runtime_env/agent/*",
};

static bool is_bystander(const struct watched_process *process) {
    const char *name = process->threads.count ? process->threads.items[0].status.name : "";
    for (size_t i = 0; i < COUNT_OF(BYSTANDERS); i++)
        if (fnmatch(BYSTANDERS[i], BYSTANDERS[i][0] == '*' ? or_empty(process->member->row.command) : name, 0) == 0)
            return true;
    return false;
}

static bool overflows(struct meter *meter, struct threshold threshold, double total, double seconds,
                      double stall_after) {
    double burst = fmax(threshold.burst_rate * stall_after, threshold.least_burst);
    double level = fmax(meter->level + fmax(total - meter->total, 0) - threshold.floor * seconds, 0);
    *meter = (struct meter){fmin(level, burst), total};
    return level > burst;
}

void made_progress(struct threads *threads, const struct watched_process *process) {
    if (!process || !process->is_bystander) threads->progress_at = threads->recorder->now;
}

bool job_is_quiet(const struct threads *threads) {
    const double least = 0.3; // an attach may be short, and the job may have been stuck for hours
    double stall_after = threads->recorder->stall_after;
    bool from_the_start = threads->recorder->attached && threads->progress_at < 1;
    return threads->quiet >= (from_the_start ? least : fmax(stall_after / 4, least));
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

// Its main thread was in a polling loop a moment ago, and what it reads and the programs that it runs are the checks.
static bool is_polling(const struct threads *threads, const struct watched_process *process) {
    const double moment = 1;
    return process && threads->recorder->now - process->polled_at < moment;
}

void progress_of_ending(struct threads *threads, const struct watched_process *process) {
    if (!process->member->row.parent)
        made_progress(threads, NULL);
    else if (!is_polling(threads, parent_of(threads->recorder, process)))
        made_progress(threads, process);
}

void progress_of_process(struct threads *threads, struct watched_process *process) {
    const struct member *member = process->member;
    double now = threads->recorder->now, stall_after = threads->recorder->stall_after;
    bool is_new = isnan(process->metered_at);
    double seconds = is_new ? INFINITY : now - process->metered_at;
    process->metered_at = now;
    process->is_bystander = is_bystander(process);
    // `sleep` is how a shell's loop waits, so its end is no news for the shell.
    bool is_sleep = text_is(process->threads.items[0].status.name, "sleep");
    struct watched_process *parent = is_new || is_sleep ? parent_of(threads->recorder, process) : NULL;
    if (parent && is_sleep) parent->child_slept_at = now;
    if (parent && is_sleep && job_is_quiet(threads)) find_script_loop(threads, parent);

    if (process->is_bystander) {
        if (overflows(&process->cpu, BYSTANDER_CPU_SECONDS, member->cpu_seconds, seconds, stall_after))
            made_progress(threads, NULL);
        return;
    }
    bool progress = is_new && !is_polling(threads, parent);
    // Without an address space it is on its way out, and the kernel is taking its GPU context apart.
    progress |= !member->virtual_bytes && (member->state != 'Z' || member->threads > 1);
    if (has_long_gpu_wait(process)) process->cpu = (struct meter){0, member->cpu_seconds};
    progress |= overflows(&process->cpu, CPU_SECONDS, member->cpu_seconds, seconds, stall_after);
    progress |= overflows(&process->faults, PAGE_FAULTS, (double)(member->minor_faults + member->major_faults), seconds,
                          stall_after);
    uint64_t gpu_work = member->slot ? gpu_work_of(member->slot) : 0;
    progress |= gpu_work != process->gpu_work;
    process->gpu_work = gpu_work;

    // The rest costs more to read, and matters only when nothing else moves.
    bool is_idle = !progress && now - threads->progress_at >= IDLE_BEFORE_METERING;
    struct transfers moved;
    if ((is_idle || is_new) && process_transfers(member->row.pid, &moved)) {
        double total = (double)moved.read + (double)moved.written;
        // A shell inherits what loading `sleep` read.
        if (now - process->child_slept_at < 1 || (is_polling(threads, process) && member->threads == 1))
            process->bytes.total = total;
        progress |= overflows(&process->bytes, BYTES, total, seconds, stall_after);
    }
    progress |= memory_has_grown(process, is_idle) && !is_new;
    if (progress) made_progress(threads, process);
}

// Connections within the job are left out: its launcher and its ranks chat all the time.
static double new_socket_bytes(struct threads *threads) {
    struct map owned = {0}, totals = {0};
    for (size_t i = 0; i < threads->recorder->members.count; i++) {
        struct watched_process *process = watched(threads->recorder->members.items[i]);
        const end_list *ends = process ? ends_of(threads, process) : &(end_list){0};
        for (size_t j = 0; j < ends->count; j++)
            if (ends->items[j].is_socket) map_set(&owned, ends->items[j].inode, process->is_bystander ? 1 : 2);
    }
    socket_list sockets = {0};
    if (owned.count) sockets_with_traffic(&sockets);
    double bytes = 0;
    for (size_t i = 0; i < sockets.count; i++) {
        const struct socket_facts *socket = &sockets.items[i];
        if (map_get(&owned, socket->inode) != 2) continue;
        uint64_t before = map_get(&threads->socket_bytes, socket->inode);
        map_set(&totals, socket->inode, socket->bytes + 1);
        if (!before || socket->bytes < before) continue;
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
    if (seconds < period || now - threads->progress_at < period) return;
    threads->traffic_at = now;
    if (overflows(&threads->traffic, BYTES, threads->traffic.total + new_socket_bytes(threads), seconds, stall_after))
        made_progress(threads, NULL);
}

// The series need only show when a period began, that it passed --stall-after, and how long it came to be.
static void send_quiet(struct threads *threads) {
    struct recorder *recorder = threads->recorder;
    double quiet = job_is_quiet(threads) ? threads->quiet : 0, sent = threads->quiet_sent;
    bool is_due = quiet < sent || quiet >= sent + fmax(sent / 8, 0.5) || (quiet > 0 && sent == 0) ||
                  (sent < recorder->stall_after && quiet >= recorder->stall_after);
    if (!is_due) return;
    record_sample(recorder, METRIC_QUIET_SECONDS, 0, NO_DEVICE, quiet);
    threads->quiet_sent = quiet;
}

void progress_of_job(struct threads *threads) {
    const struct recorder *recorder = threads->recorder;
    if (!recorder->members.count) made_progress(threads, NULL);
    meter_traffic(threads);
    // Only what every process has been seen to do since counts, as the visits take turns.
    double seen_until = recorder->now;
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct watched_process *process = watched(recorder->members.items[i]);
        if (process && !process->is_bystander) seen_until = fmin(seen_until, process->visited_at);
    }
    threads->quiet = fmax(seen_until - threads->progress_at, 0);
    send_quiet(threads);
}
