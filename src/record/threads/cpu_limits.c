#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/threads/state.h"
#include "schema/names_threads.h"

static const double LIMITS_PERIOD = 60, THROTTLING_PERIOD = 1;

static void read_limits(struct threads *threads, int pid) {
    struct recorder *recorder = threads->recorder;
    free(threads->quota.folder);
    if (cpu_quota_find("", pid, &threads->quota)) record_fact(recorder, 0, FACT_CPU_QUOTA, "%g", threads->quota.cores);
    cpu_set_t allowed;
    if (sched_getaffinity(pid, sizeof allowed, &allowed) == 0)
        record_fact(recorder, 0, FACT_CPU_ALLOWED, "%d", CPU_COUNT(&allowed));
    record_fact(recorder, 0, FACT_CPU_ONLINE, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
}

void sample_cpu_limits(struct threads *threads) {
    struct recorder *recorder = threads->recorder;
    if (!recorder->members.count || recorder->now - threads->throttling_at < THROTTLING_PERIOD) return;
    threads->throttling_at = recorder->now;
    // Often at first, when a wrapper such as taskset may still be setting them.
    if (recorder->now - threads->limits_at >= fmin(threads->limits_at / 2, LIMITS_PERIOD)) {
        threads->limits_at = recorder->now;
        read_limits(threads, recorder->members.items[0]->row.pid);
    }
    double periods, throttled;
    if (cpu_quota_periods(&threads->quota, &periods, &throttled)) {
        record_sample(recorder, METRIC_CPU_PERIODS, 0, NO_DEVICE, periods);
        record_sample(recorder, METRIC_CPU_THROTTLED_PERIODS, 0, NO_DEVICE, throttled);
    }
    // In tenths, so that a job that hardly ever queues adds hardly any samples.
    record_sample(recorder, METRIC_CPU_QUEUED_SECONDS, 0, NO_DEVICE, floor(threads->queued_seconds * 10) / 10);
}

void sample_cpu_queue(struct threads *threads, struct watched_process *process) {
    if (threads->recorder->now - process->queued_at < THROTTLING_PERIOD) return;
    process->queued_at = threads->recorder->now;
    double seconds = thread_seconds_queued(process->threads.items[0].id);
    if (seconds > process->queued_seconds) threads->queued_seconds += seconds - process->queued_seconds;
    process->queued_seconds = seconds;
}
