// What is sampled of the host's memory, and what the hooks see of processes. Figures are bytes unless they count.
#pragma once

// Of a process.
#define METRIC_HOST_RESIDENT "host.resident"   // also of a neighbour, sampled while memory is short
#define METRIC_HOST_FOOTPRINT "host.footprint" // its share of the job's memory: these add up, shared pages counted once
#define METRIC_HOST_ANONYMOUS "host.anonymous" // heap, stacks and private mappings, resident or swapped out
#define METRIC_HOST_WRITABLE "host.writable"   // the size of its private writable mappings, touched or not
#define METRIC_HOST_SHARED "host.shared"       // the shared memory that it has mapped and touched
#define METRIC_HOST_SWAPPED "host.swapped"
// Written pages that no other process maps. Costly to read, so only of processes that share pages, and on a budget.
#define METRIC_HOST_PRIVATE "host.private"
#define METRIC_HOST_SHARES_READ "host.shares_read" // the time at which its shared pages were last divided up
#define METRIC_HOST_STACKS "host.stacks"           // how many different call stacks hold sampled memory
#define METRIC_HOST_SEGMENTS "host.segment_bytes"  // named files that it made in shared memory and that still exist
#define METRIC_PYTHON_ARENAS "python.arena_bytes"  // what Python's small objects are carved from
// Resident in allocators' own large regions. Read only while it grows without mapping more.
#define METRIC_HOST_IN_REGIONS "host.in_regions"
#define METRIC_DESCRIPTORS "process.descriptors" // how many are open
#define FACT_DESCRIPTOR_LIMIT "process.descriptor_limit"
#define FACT_FORKED "process.forked"   // "1" while it is a copy of its parent, not a new program
#define FACT_ASSERT_FILE "assert.file" // the source file of EVENT_ASSERT

// Of the run.
#define METRIC_HOST_USED "host.used"       // what counts against the limit, less reclaimable cache
#define METRIC_HOST_JOB "host.job"         // the sum of the footprints
#define METRIC_HOST_MACHINE "host.machine" // in use on the whole machine, where the limit is a cgroup's
#define METRIC_SHM_USED "host.shm_used"    // in /dev/shm, by anyone
#define FACT_SHM_SIZE "host.shm_size"
#define FACT_HOST_LIMIT "host.limit"           // bytes: the cgroup's limit, else the machine's memory
#define FACT_HOST_LIMIT_KIND "host.limit_kind" // "cgroup" or "machine"
#define FACT_HOST_MEMORY "host.memory"         // the machine's
#define FACT_RAY_LIMIT "host.ray_limit"        // the value of METRIC_HOST_USED above which Ray kills workers
// Only where FACT_HOST_LIMIT is a memory.high, at which the kernel throttles: the bytes at which it kills.
#define FACT_HOST_HARD_LIMIT "host.hard_limit"

// The kernel has killed `code` processes for want of memory since the last tick. `name` is the counter that says so:
// "cgroup" counts only processes in the job's cgroup, "machine" counts any.
#define EVENT_OOM_KILL "oom-kill"
// The call `name` could not get `bytes`. `target` is the process's limit on its address space (ulimit -v), or 0.
#define EVENT_ALLOCATION_FAILED "allocation-failed"
// While METRIC_HOST_IN_REGIONS grew, this stack was seen writing to pages that had been mapped earlier.
#define EVENT_NEW_PAGES "new-pages"
// A file in shared memory could not be given `bytes`.
#define EVENT_SHARED_MEMORY_FULL "shared-memory-full"
// The process sent signal `code`, one that ends processes, to pid `target`; a negative one is a process group.
#define EVENT_KILL "kill"
// Thread `target` raised the fatal signal `code` through the call `name`. `text` is what it had just printed.
#define EVENT_RAISED "raised"
// The assertion `text` failed on line `code`, in the function `name`.
#define EVENT_ASSERT "assert"

// Names that the detectors rely on.
#define NAME_RAYLET "raylet"
#define NAME_RAY_AGENT "Ray agent"
#define NAME_DATA_LOADER "DataLoader worker" // and its number
