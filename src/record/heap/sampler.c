// Reads the variables of Python processes, one at a time and within a budget.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/units.h"
#include "record/heap/state.h"
#include "schema/names_heap.h"

// The credit lets a short run have several reads. Over a long one they keep to the share.
static const double CPU_SHARE = 0.005, CPU_CREDIT = 6, LONGEST_READ = 30, LONGEST_LAST_READ = 2.4;
// A read takes about 200 bytes an object, and must not be what pushes the job over its limit.
static const double LEAST_ROOM = 256 * MIB, ROOM_PER_OBJECT = 800, MOST_OBJECTS = 16e6;
static const double WORTH_ANOTHER_READ = 8 * MIB;

struct heap_sampler {
    struct heap_task *task;
    double credit, last_tick;
};

static void note_unread(struct recorder *recorder, const struct member *member, const char *why) {
    record_fact(recorder, member->row.id, FACT_HEAP_UNREAD, "%s", why);
}

static void finish_task(struct recorder *recorder, struct heap_sampler *sampler) {
    struct heap_task *task = sampler->task;
    struct heap_watch *watch = heap_watch_of(task->member);
    bool was_done = atomic_load(&task->is_done);
    task_join(task);
    sampler->credit -= task->cost;
    watch->last_cost = task->cost;
    watch->variables_grew = watch->history.totals[RESOURCE_GPU] - task->held_on_gpu > WORTH_ANOTHER_READ;
    record_sample(recorder, METRIC_HEAP_CPU_SECONDS, task->member->row.id, NO_DEVICE, watch->cost += task->cost);
    // Part of a heap says nothing of growth, but of a dying process it is all that there will be.
    if (task->reading.is_whole || (task->request.is_dying && !task->was_refused))
        record_reading(recorder, task);
    else if (task->was_refused)
        note_unread(recorder, task->member, "the kernel does not let gpuwhy read its memory");
    else if (was_done && task->reading.is_too_large)
        note_unread(recorder, task->member, "it has more objects than gpuwhy has the time or the memory to read");
    watch->is_unreadable = task->was_refused || (was_done && task->reading.is_too_large);
    if (task->request.is_dying && task->member->slot) task->member->slot->is_awaiting_read = 0;
    task_free(task);
    sampler->task = NULL;
}

static double room_for_reading(const struct recorder *recorder) {
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 ? fmin(recorder->host_room, (double)limit.rlim_cur / 4)
                                             : recorder->host_room;
}

static void start_task(struct recorder *recorder, struct heap_sampler *sampler, struct member *member, bool is_dying) {
    struct heap_watch *watch = heap_watch_of(member);
    struct python_layout layout;
    watch->looked_at = recorder->now;
    if (!member_python(member, &layout)) return;
    double room = room_for_reading(recorder);
    if (room < LEAST_ROOM) {
        note_unread(recorder, member, "too little memory was left to read it safely");
        return;
    }
    struct heap_request request = {.history = &watch->history,
                                   .is_dying = is_dying,
                                   .most_seconds = is_dying ? LONGEST_LAST_READ : LONGEST_READ,
                                   .most_objects = fmin(room / ROOM_PER_OBJECT, MOST_OBJECTS)};
    request.grown[RESOURCE_HOST] = watch->gauges[GAUGE_HOST].climb.record - watch->gauges[GAUGE_HOST].at_read;
    request.grown[RESOURCE_GPU] = watch->gauges[GAUGE_GPU].climb.record - watch->gauges[GAUGE_GPU].at_read;
    for (size_t i = 0; i < GAUGE_COUNT; i++) watch->gauges[i].at_read = watch->gauges[i].climb.record;
    if (recorder->now - watch->peak_moved_at >= PEAK_SETTLES)
        memcpy(watch->peak_at_read, watch->peak, sizeof watch->peak);
    watch->read_at = recorder->now;
    sampler->task = task_start(member, request, layout, recorder->now);
}

static void member_left(struct recorder *recorder, struct member *member) {
    struct heap_sampler *sampler = recorder->sampler_state[SAMPLER_HEAP];
    struct heap_watch *watch = heap_watch_of(member);
    if (!watch) return;
    if (sampler->task && sampler->task->member == member) finish_task(recorder, sampler);
    heap_history_free(&watch->history);
    map_free(&watch->holder_places);
    free(watch->holders.items);
    free(watch);
    member->sampler_state[SAMPLER_HEAP] = NULL;
}

static void watch_member(struct recorder *recorder, struct member *member) {
    if (heap_watch_of(member) && heap_watch_of(member)->execs != member->execs) member_left(recorder, member);
    if (!heap_watch_of(member)) {
        struct heap_watch *watch = member->sampler_state[SAMPLER_HEAP] = xcalloc(1, sizeof *watch);
        *watch = (struct heap_watch){member->execs, recorder->now, .growing_since = NAN, .looked_at = recorder->now};
    }
    update_gauges(recorder, member);
    struct python_layout layout;
    if (!heap_watch_of(member)->is_python && (heap_watch_of(member)->is_python = member_python(member, &layout)))
        record_fact(recorder, member->row.id, FACT_HEAP_WATCHED, "1");
}

static void tick(struct recorder *recorder) {
    struct heap_sampler *sampler = recorder->sampler_state[SAMPLER_HEAP];
    sampler->credit = fmin(sampler->credit + (recorder->now - sampler->last_tick) * CPU_SHARE, CPU_CREDIT);
    sampler->last_tick = recorder->now;
    if (sampler->task && atomic_load(&sampler->task->is_done)) finish_task(recorder, sampler);
    struct member *neediest = NULL, *dying = NULL;
    double most = 0;
    for (size_t i = 0; i < recorder->members.count; i++) {
        struct member *member = recorder->members.items[i];
        watch_member(recorder, member);
        double need = need_of_read(recorder, member);
        if (need > most) most = need, neediest = member;
        if (!dying && member->slot && member->slot->is_awaiting_read) dying = member;
    }
    if (dying && sampler->task && !sampler->task->request.is_dying) finish_task(recorder, sampler);
    if (sampler->task) return;
    if (dying && sampler->credit > -2 * LONGEST_READ) start_task(recorder, sampler, dying, true);
    if (dying && !sampler->task) dying->slot->is_awaiting_read = 0;
    // Growth shows only between two reads, so those may be had on credit.
    if (!dying && neediest && sampler->credit > (most > 1 && heap_watch_of(neediest)->reads < 2 ? -LONGEST_READ : 0))
        start_task(recorder, sampler, neediest, false);
}

static void open_sampler(struct recorder *recorder) {
    struct heap_sampler *sampler = recorder->sampler_state[SAMPLER_HEAP] = xcalloc(1, sizeof *sampler);
    sampler->credit = CPU_CREDIT;
}

static void close_sampler(struct recorder *recorder) {
    free(recorder->sampler_state[SAMPLER_HEAP]);
}

const struct sampler heap_sampler = {
    .open = open_sampler, .tick = tick, .member_left = member_left, .close = close_sampler};
