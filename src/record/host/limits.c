// The limit that applies to the job, how near it is, the kernel's kills, and who else holds memory when it is short.
#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"
#include "probe/process.h"
#include "record/host/watch.h"
#include "schema/names_host.h"

enum { LONGEST_FILE = 4 << 20 };
static const double SHORT_OF_MEMORY = 0.75, NEIGHBOUR_SHARE = 0.05;

void watch_oom_kills(struct recorder *recorder, struct host_watch *watch) {
    double in_cgroup = memory_cgroup_oom_kills(&watch->cgroup, &watch->text);
    double anywhere = read_machine_oom_kills(&watch->text);
    double kills = isnan(in_cgroup) ? anywhere - watch->machine_kills : in_cgroup - watch->cgroup_kills;
    if (kills > 0) {
        struct row_event event = event_now(recorder, EVENT_OOM_KILL, 0);
        event.name = isnan(in_cgroup) ? "machine" : "cgroup";
        event.code = (int64_t)fmin(kills, INT32_MAX);
        record_event(recorder, event);
    }
    watch->cgroup_kills = in_cgroup;
    watch->machine_kills = anywhere;
}

// Under cgroup v1 a process that is exiting, as the victim of a kill is, is shown in the root.
static bool read_membership(struct buffer *text, int pid) {
    struct process_stat stat;
    return file_read(text, LONGEST_FILE, "/proc/%d/cgroup", pid) && process_stat_read(pid, &stat) && !stat.is_exiting;
}

// A launcher may move the job to a cgroup of its own, so it is the largest process's that counts, not gpuwhy's.
static void follow_cgroup(struct recorder *recorder, struct host_watch *watch, int pid) {
    bool known = read_membership(&watch->text, pid);
    for (size_t i = recorder->members.count; !known && i--;)
        known = read_membership(&watch->text, recorder->members.items[i]->row.pid);
    if (!known) return;
    if (text_is(buffer_text(&watch->text), buffer_text(&watch->membership))) {
        memory_cgroup_read_limit(&watch->cgroup, &watch->text);
        return;
    }
    buffer_clear(&watch->membership);
    buffer_add_text(&watch->membership, buffer_text(&watch->text));
    watch_oom_kills(recorder, watch);
    file_read(&watch->mounts, LONGEST_FILE, "/proc/self/mountinfo");
    parse_memory_cgroup(buffer_text(&watch->membership), buffer_text(&watch->mounts), &watch->cgroup);
    memory_cgroup_read_limit(&watch->cgroup, &watch->text);
    watch->cgroup_kills = memory_cgroup_oom_kills(&watch->cgroup, &watch->text);
}

static bool shares_limit(struct host_watch *watch, int pid) {
    struct memory_cgroup other;
    return file_read(&watch->text, LONGEST_FILE, "/proc/%d/cgroup", pid) &&
           parse_memory_cgroup(buffer_text(&watch->text), buffer_text(&watch->mounts), &other) &&
           memory_cgroup_covers(&watch->cgroup, &other);
}

static void sample_neighbours(struct recorder *recorder, struct host_watch *watch, double least, bool in_cgroup) {
    DIR *processes = opendir("/proc");
    if (!processes) return;
    struct map found = {0};
    for (const struct dirent *entry; (entry = readdir(processes));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || pid == getpid() || recorder_member(recorder, pid)) continue;
        double bytes = read_own_resident(&watch->text, pid);
        if (!(bytes >= least) || (in_cgroup && !shares_limit(watch, pid))) continue;
        int id = record_neighbour(recorder, pid);
        map_set(&found, (uint64_t)pid, (uint64_t)id);
        record_sample(recorder, METRIC_HOST_RESIDENT, id, NO_DEVICE, bytes);
    }
    closedir(processes);
    for (size_t i = 0; i < watch->neighbours.capacity; i++) {
        struct map_entry before = watch->neighbours.entries[i];
        if (before.value && !map_get(&found, before.key))
            record_sample(recorder, METRIC_HOST_RESIDENT, (int)before.value, NO_DEVICE, 0);
    }
    map_free(&watch->neighbours);
    watch->neighbours = found;
}

static void sample_shm(struct recorder *recorder, int pid) {
    struct usage shm;
    if (!read_shm_usage(pid, &shm)) return;
    record_fact(recorder, 0, FACT_SHM_SIZE, "%.0f", shm.total);
    record_sample(recorder, METRIC_SHM_USED, 0, NO_DEVICE, shm.used);
}

void watch_limits(struct recorder *recorder, struct host_watch *watch, const struct member *largest, double job_bytes) {
    if (recorder->now >= watch->cgroup_due) {
        watch->cgroup_due = recorder->now + fmin(recorder->now / 4, 2);
        follow_cgroup(recorder, watch, largest->row.pid);
        watch_oom_kills(recorder, watch);
    }
    sample_shm(recorder, largest->row.pid);

    struct usage machine, usage;
    if (!read_machine_memory(&watch->text, &machine)) return;
    bool in_cgroup = watch->cgroup.limit < machine.total;
    usage = in_cgroup ? (struct usage){memory_cgroup_used(&watch->cgroup, &watch->text), watch->cgroup.limit} : machine;
    if (isnan(usage.used)) return;
    record_fact(recorder, 0, FACT_HOST_MEMORY, "%.0f", machine.total);
    record_fact(recorder, 0, FACT_HOST_LIMIT, "%.0f", usage.total);
    record_fact(recorder, 0, FACT_HOST_LIMIT_KIND, "%s", in_cgroup ? "cgroup" : "machine");
    double hard_limit = fmin(watch->cgroup.hard_limit, machine.total);
    watch->was_throttle |= usage.total < hard_limit;
    if (watch->was_throttle) record_fact(recorder, 0, FACT_HOST_HARD_LIMIT, "%.0f", hard_limit);
    record_sample(recorder, METRIC_HOST_USED, 0, NO_DEVICE, usage.used);
    if (in_cgroup) record_sample(recorder, METRIC_HOST_MACHINE, 0, NO_DEVICE, machine.used);

    double limit = usage.total;
    if (watch->ray_share > 0) {
        double ray = hard_limit * watch->ray_share;
        if (watch->ray_least_free >= 0) ray = fmax(ray, hard_limit - watch->ray_least_free);
        record_fact(recorder, 0, FACT_RAY_LIMIT, "%.0f", ray);
        limit = fmin(limit, ray);
    }
    recorder->host_room = fmin(limit - usage.used, machine.total - machine.used);
    bool others_matter = usage.used - job_bytes > 2 * NEIGHBOUR_SHARE * limit;
    if (usage.used > SHORT_OF_MEMORY * limit && others_matter && recorder->now >= watch->neighbours_due) {
        watch->neighbours_due = recorder->now + 3;
        sample_neighbours(recorder, watch, NEIGHBOUR_SHARE * limit, in_cgroup);
    }
}
