#include "probe/gpu/nvml_watch.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

static const double PATIENCE_AT_STOP = 0.02;

// While `busy`, the inventory and the round are the thread's.
struct nvml_watch {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_thread, busy, stopping;
    struct gpu_inventory inventory;
    struct nvml_round round;
};

static void read_round(const struct gpu_inventory *inventory, struct nvml_round *round) {
    double before = clock_thread_cpu();
    for (int i = 0; i < inventory->count; i++)
        if (round->asked.devices >> i & 1) nvml_read(i, round->asked.insists_on_mps, &round->readings[i]);
    for (int i = 0; i < inventory->count; i++)
        round->utilization[i] = round->asked.utilizations >> i & 1 ? nvml_utilization(i) : NAN;
    for (int i = 0; i < inventory->count; i++)
        if (round->asked.speeds >> i & 1) round->speeds[i] = nvml_speed(i, round->asked.with_counters);
    for (int i = 0; i < inventory->count; i++)
        if (round->asked.works >> i & 1 && !nvml_read_work(i, &round->readings[i])) round->asked.works &= ~(1ULL << i);
    round->xid_count = nvml_xids(round->asked.xids, round->xids, COUNT_OF(round->xids));
    for (size_t i = 0; i < round->xid_count; i++) round->asked.healths |= 1ULL << round->xids[i].device;
    for (int i = 0; i < inventory->count; i++)
        if (round->asked.healths >> i & 1) round->healths[i] = nvml_health(i);
    round->cpu_seconds = clock_thread_cpu() - before;
}

static bool await_question(struct nvml_watch *watch) {
    pthread_mutex_lock(&watch->lock);
    watch->busy = false;
    pthread_cond_broadcast(&watch->changed);
    while (!watch->busy && !watch->stopping) pthread_cond_wait(&watch->changed, &watch->lock);
    bool asked = !watch->stopping;
    pthread_mutex_unlock(&watch->lock);
    return asked;
}

static void *serve(void *context) {
    struct nvml_watch *watch = context;
    nvml_start(&watch->inventory);
    while (await_question(watch)) read_round(&watch->inventory, &watch->round);
    return NULL;
}

struct nvml_watch *nvml_watch_start(void) {
    struct nvml_watch *watch = xcalloc(1, sizeof *watch);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&watch->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&watch->lock, NULL);

    watch->busy = true;
    watch->has_thread = thread_start(&watch->thread, serve, watch) == 0;
    if (!watch->has_thread) {
        watch->busy = false;
        watch->inventory.problem = "gpuwhy could not start a thread to ask NVML";
    }
    return watch;
}

static bool await_idle(struct nvml_watch *watch, double patience) {
    double until = clock_monotonic() + patience;
    struct timespec deadline = {(time_t)until, (long)((until - floor(until)) * 1e9)};
    pthread_mutex_lock(&watch->lock);
    while (watch->busy && patience > 0 && pthread_cond_timedwait(&watch->changed, &watch->lock, &deadline) == 0) {
    }
    bool idle = !watch->busy;
    pthread_mutex_unlock(&watch->lock);
    return idle;
}

const struct gpu_inventory *nvml_watch_inventory(struct nvml_watch *watch, double patience) {
    return await_idle(watch, patience) ? &watch->inventory : NULL;
}

const struct nvml_round *nvml_watch_answer(struct nvml_watch *watch, double patience) {
    return await_idle(watch, patience) ? &watch->round : NULL;
}

static void raise_flag(struct nvml_watch *watch, bool *flag) {
    pthread_mutex_lock(&watch->lock);
    *flag = true;
    pthread_cond_broadcast(&watch->changed);
    pthread_mutex_unlock(&watch->lock);
}

void nvml_watch_ask(struct nvml_watch *watch, struct nvml_question question) {
    watch->round.asked = question;
    raise_flag(watch, &watch->busy);
}

// NVML's destructors must not run while a thread is inside it: they may wait for that thread, or crash it.
static void exit_without_destructors(int status, void *unused) {
    (void)unused;
    fflush(NULL);
    _exit(status);
}

void nvml_watch_stop(struct nvml_watch *watch) {
    bool idle = await_idle(watch, PATIENCE_AT_STOP);
    raise_flag(watch, &watch->stopping);
    if (!idle) {
        on_exit(exit_without_destructors, watch);
        return;
    }
    if (watch->has_thread) pthread_join(watch->thread, NULL);
    for (int i = 0; i < NVML_MOST_DEVICES; i++) free(watch->round.readings[i].processes.items);
    pthread_cond_destroy(&watch->changed);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}
