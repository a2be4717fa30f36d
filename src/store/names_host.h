// What is sampled of the host's memory, and what the hooks see of processes.
#pragma once

// Of a process.
#define METRIC_HOST_RESIDENT "host.resident"
#define METRIC_HOST_FOOTPRINT "host.footprint" // its share of the job's memory: these add up, shared pages counted once

// Of the run.
#define METRIC_HOST_USED "host.used" // what counts against the limit, less reclaimable cache
#define FACT_HOST_LIMIT "host.limit" // bytes: the cgroup's limit, else the machine's memory
