// What the parts of the host sampler share.
#pragma once
#include "probe/host/memory.h"
#include "probe/host/memory_cgroup.h"
#include "record/host/climb.h"
#include "record/recorder.h"

struct watched_process {
    unsigned execs;
    bool is_forked;
    double first_seen;

    struct process_memory memory;
    uint64_t faults, resident_bytes; // when `memory` was read

    // From the last walk of its page tables.
    double anonymous_elsewhere; // the part of its anonymous memory that is other processes' share
    double shared_fraction;     // the part of its shared memory that is its own share
    double copied_bytes;        // private less anonymous: only its changes mean anything
    double shares_read_at, walk_pause;
    uint64_t shares_faults, shares_generation;
    uint64_t has_copy_in; // the last tick at which it had a forked child

    double descriptors, descriptors_due;
    struct climb memory_climb, arena_climb, descriptor_climb;

    struct process_memory regions_baseline; // when its allocators' regions were last considered
    double in_regions, regions_due;
    int regions_reads;

    double name_due;
    const char *role; // set once it has a numbered name
    int number;
    bool is_ray_worker;
};

struct host_watch {
    struct buffer text;
    uint64_t ticks;
    uint64_t generation; // rises when a process comes or goes, which changes the others' shares
    double last_tick;
    double regions_due;
    double walk_seconds; // what may still be spent on page tables

    struct buffer membership, mounts;
    struct memory_cgroup cgroup;
    bool was_throttle; // the limit has been a memory.high
    double cgroup_due, neighbours_due;
    double cgroup_kills, machine_kills;
    double ray_share, ray_least_free; // of the limit, and in bytes; 0 without Ray
    struct map neighbours;            // pid to process id
};

static inline struct watched_process *watched(const struct member *member) {
    return member->sampler_state[SAMPLER_HOST];
}

void watch_limits(struct recorder *recorder, struct host_watch *watch, const struct member *largest, double job_bytes);
void watch_regions(struct recorder *recorder, struct host_watch *watch, struct member *member);
void watch_oom_kills(struct recorder *recorder, struct host_watch *watch);
void watch_name(struct recorder *recorder, struct host_watch *watch, struct member *member);
// For a process that was taken for a worker between its fork and its exec.
void watch_unname(struct recorder *recorder, struct host_watch *watch, struct member *member);
