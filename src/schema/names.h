// The names of the facts, metrics and events that every recording has. Other areas keep theirs in names_*.h.
#pragma once

// Facts about the run.
#define FACT_VERSION "run.version"
#define FACT_MODE "run.mode" // "run" or "attach"
#define FACT_COMMAND "run.command"
#define FACT_DIRECTORY "run.directory"
#define FACT_LABEL "run.label"
#define FACT_HOST "run.host"
#define FACT_USER "run.user"
#define FACT_HOME "run.home"
#define FACT_STARTED "run.started" // seconds since the epoch at time 0
#define FACT_STALL_AFTER "run.stall_after"
#define FACT_SUPPRESS "run.suppress" // one ID[:PATTERN] a line
#define FACT_FINISHED "run.finished" // "1" once gpuwhy has seen the end; absent while it runs, or if it was killed
#define FACT_RANK "run.rank"
#define FACT_WORLD_SIZE "run.world_size"
#define FACT_JOB_ID "run.job_id"
#define FACT_LAUNCHER "run.launcher"
// A prefix, for the run or a process: the rest of the key is what could not be checked, and the value is why.
#define FACT_NOT_CHECKED "not_checked."

// Metrics of a site.
#define METRIC_SITE_BYTES "site.bytes"     // live, with exact low and high; absent for things of no known size
#define METRIC_SITE_COUNT "site.count"     // live objects, likewise
#define METRIC_SITE_CREATED "site.created" // objects ever made

// The metric of a loop.
#define METRIC_LOOP_TURNS "loop.turns" // begun so far

// Metrics of the job, of a process, and of a process on a device.
#define METRIC_JOB_PROCESSES "job.processes"
#define METRIC_CPU_SECONDS "cpu.seconds" // user and system, so far
#define METRIC_THREADS "process.threads"
#define METRIC_LAUNCHES "gpu.launches"             // kernels, graphs and OptiX launches so far
#define METRIC_COPIES "gpu.copies"                 // copies and fills so far
#define METRIC_WAITS "gpu.waits"                   // synchronisations and copies back so far
#define METRIC_WAIT_NANOSECONDS "gpu.wait_ns"      // time in those that have returned
#define METRIC_DRIVER_BYTES "gpu.driver_bytes"     // per device: memory allocated or idle in CUDA's pools, less managed
#define METRIC_TORCH_ALLOCATED "pytorch.allocated" // per device: memory_allocated(), as PyTorch reports it
#define METRIC_TORCH_RESERVED "pytorch.reserved"   // per device: memory_reserved(), or what is left of it

// gpuwhy received signal `code`, meant for the job, from pid `target` (0: the terminal or the kernel).
#define EVENT_SIGNAL "signal"
// The process reaped pid `target`, whose wait status is `code`.
#define EVENT_REAPED "reaped"
// cuInit returned `code`, the first time. `text` is NAME=VALUE, a line each, for the variables that choose devices.
#define EVENT_CUDA_INIT "cuda-init"
// The driver call `name` returned the error `code`, other than out of memory. `text` is the kernel's name, if any.
#define EVENT_CUDA_ERROR "cuda-error"
// The driver call `name` ran out of device memory asking for `bytes` (0 if it is no allocation). With holdings, and
// the device's free and total bytes. `text` is NAME=VALUE, a line each, for the allocators' settings.
#define EVENT_GPU_OOM "gpu-oom"
// The pool `name` ("pytorch", "jax") gave up on a request; otherwise as EVENT_GPU_OOM. `code` is the pool's bytes in
// use and `target` its bytes reserved, where known.
#define EVENT_POOL_OOM "pool-oom"
// The holdings of a process when it used most of the device. One event per process and device.
#define EVENT_GPU_PEAK "gpu-peak"
// Facts of a process: the values of the allocators' settings when it first used the GPU, as in EVENT_GPU_OOM.
#define FACT_ALLOCATOR_SETTINGS "gpu.allocator_settings"
