// Growth inside an allocator that maps a large region once, which no hook sees.
#include <math.h>

#include "base/clock.h"
#include "base/units.h"
#include "record/host/watch.h"
#include "record/threads/new_pages.h"
#include "schema/names_host.h"

static const double LEAST_GROWTH = 4 * MIB, SHORTEST_PAUSE = 0.3, SHARE_OF_CORE = 0.003;
// So many readings come quickly, which a short run needs; one that finds nothing counts twice. Later ones keep to the
// share of a core.
enum { QUICK_READS = 24 };

void watch_regions(struct recorder *recorder, struct host_watch *watch, struct member *member) {
    struct watched_process *process = watched(member);
    struct process_memory before = process->regions_baseline;
    double grown = process->memory.anonymous - before.anonymous;
    if (grown < 0 || process->memory.writable - before.writable > fmax(grown, LEAST_GROWTH) / 2) {
        process->regions_baseline = process->memory;
        return;
    }
    if (grown < LEAST_GROWTH || recorder->now < fmax(process->regions_due, watch->regions_due)) return;

    double began = clock_thread_cpu(), bytes = read_reservations(member->row.pid);
    bool is_there = bytes - process->in_regions >= grown / 2;
    record_sample(recorder, METRIC_HOST_IN_REGIONS, member->row.id, NO_DEVICE, bytes);
    if (is_there) sample_new_pages(recorder, member);
    process->in_regions = bytes;
    process->regions_baseline = process->memory;
    double cost = clock_thread_cpu() - began;
    process->regions_reads += is_there ? 1 : 2;
    bool is_quick = process->regions_reads <= QUICK_READS;
    process->regions_due = recorder->now + (is_quick ? SHORTEST_PAUSE : fmax(SHORTEST_PAUSE, cost / SHARE_OF_CORE));
    watch->regions_due = recorder->now + 8 * cost;
}
