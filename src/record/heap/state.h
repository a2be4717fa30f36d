// What the parts of the heap sampler share.
#pragma once
#include <pthread.h>

#include "probe/heap/heap.h"
#include "record/host/climb.h"
#include "record/recorder.h"

static const double PEAK_SETTLES = 1.5; // seconds

enum gauge { GAUGE_HOST, GAUGE_GPU, GAUGE_HANDLES, GAUGE_DESCRIPTORS, GAUGE_COUNT };

struct sent_holder {
    struct row_holder row; // without its text
    uint64_t hash;         // of the row
    int read;              // the last that had it
    unsigned metrics;      // a bit for each that has a series
    int sites[HOLDER_SITES];
};

struct heap_watch {
    unsigned execs;
    double first_seen;
    struct gauge_state {
        struct climb climb;
        double value, at_read;
    } gauges[GAUGE_COUNT];
    double growing_since;            // NAN while nothing grows
    double peak[2], peak_at_read[2]; // on the host, and on GPUs
    double peak_moved_at, looked_at, read_at, recorded_at, last_cost, cost;
    bool variables_grew; // on a GPU, by the last read: a closed pool may hide that
    bool is_python, is_unreadable;

    struct heap_history history;
    int reads;
    LIST(struct sent_holder) holders;
    struct map holder_places; // from a key, counting from 1
};

// One read, on a thread of its own. Until it is done, that thread owns all of this and the watch's history.
struct heap_task {
    struct member *member;
    int pid;
    double started, cost, held_on_gpu; // the last is by the read before
    struct python_layout layout;
    uint64_t table, capacity;        // of the process's live objects
    LIST(struct live_block) by_site; // what an object of each of the job's sites is
    struct heap_request request;
    struct heap_reading reading;
    bool was_refused;
    pthread_t thread;
    atomic_bool is_done, is_cancelled;
};

static inline struct heap_watch *heap_watch_of(const struct member *member) {
    return member->sampler_state[SAMPLER_HEAP];
}

// schedule.c
void update_gauges(const struct recorder *recorder, const struct member *member);
double need_of_read(const struct recorder *recorder, const struct member *member); // 0 if none is due

// task.c
struct heap_task *task_start(struct member *member, struct heap_request request, struct python_layout layout,
                             double now);
void task_join(struct heap_task *task);
void task_free(struct heap_task *task);

// rows.c
void record_reading(struct recorder *recorder, const struct heap_task *task);
