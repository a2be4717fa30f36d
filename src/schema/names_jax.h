// What the hooks see of JAX, through the PJRT table of its GPU plugin.
//
// Sites of kind "jax-buffer" hold the live device buffers, by the Python line that made them, in bytes and count. They
// lie inside the pool. A site of kind "compilation" has no bytes: its count and its "created" are the programs that its
// line compiled or loaded from the compilation cache. A failure inside the pool is EVENT_POOL_OOM named JAX_POOL.
#pragma once

#define JAX_POOL "jax"

// Of a process on a device, from the allocator's own statistics, read at most every 50 ms while JAX is being called.
#define METRIC_JAX_IN_USE "jax.in_use"     // live buffers, and the scratch memory of running programs
#define METRIC_JAX_PEAK "jax.peak"         // the most that was ever in use
#define METRIC_JAX_RESERVED "jax.reserved" // taken from the driver so far
#define METRIC_JAX_LIMIT "jax.limit"       // the most that the pool may take: its memory fraction of the device

// Of a process, so far.
#define METRIC_JAX_EXECUTIONS "jax.executions"
#define METRIC_JAX_COMPILATIONS "jax.compilations"
#define METRIC_JAX_COMPILE_NANOSECONDS "jax.compile_ns" // in the back end; tracing and lowering in Python are not in it

// Facts of a process.
#define FACT_JAX_PJRT_VERSION "jax.pjrt_version" // "0.81"; present once a GPU client is being watched
// Present, with the reason, when the table is of a version that the hooks do not know: only the pool is then seen.
#define FACT_JAX_NOT_CHECKED "not_checked.JAX's buffers and compilations"
