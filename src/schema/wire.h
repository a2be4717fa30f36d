// The memory that the job's processes share with the supervisor: one sparse memfd, with a header and then a slot for
// each process. A process writes its own slot, and never waits while it runs. The supervisor trusts nothing that it
// reads here. Tables only grow: an entry is filled in before the count that covers it is raised.
#pragma once
#include <stdatomic.h>
#include <stdint.h>

#include "schema/names_waits.h"
#include "schema/site_kinds.h"

// "PID:FD:REGISTRY:TOKEN". A process opens /proc/PID/fd/FD, so the job inherits no descriptor.
#define WIRE_VARIABLE "GPUWHY_SESSION"
#define WIRE_MEMFD_PREFIX "gpuwhy-"
#define WIRE_MAGIC 0x3179687775706700U

enum {
    WIRE_SLOTS = 8192,
    WIRE_REGISTRY_ENTRIES = 1000,
    WIRE_DEVICES = 16,
    WIRE_SITES = 32768,
    WIRE_TRANSITIONS = 32768,
    WIRE_OBJECTS = 3 << 20, // live ones, in a table of the process's own
    WIRE_FRAMES = 1 << 20,
    WIRE_PYTHON_LINES = 65536,
    WIRE_MODULES = 1024,
    WIRE_STRING_BYTES = 4 << 20,
    WIRE_COUNTERS = 160,
    WIRE_FACTS = 64,
    WIRE_EVENTS = 128,
    WIRE_SNAPSHOTS = 8,
    WIRE_THREADS = 64,
    WIRE_KERNELS = 4096,
    WIRE_LAUNCHES = 1024, // as many as the driver queues
    WIRE_STREAMS = 64,
    WIRE_TRACEBACKS = 16,
    WIRE_TRACEBACK_BYTES = 32 << 10,
    WIRE_STDERR_BYTES = 16 << 10,
    WIRE_COMMUNICATORS = 64,
    WIRE_COLLECTIVES = 256, // the latest of each
    WIRE_PEERS = TRANSFER_PEERS,
    WIRE_CHECKERS = 8,
    WIRE_NATIVE_DEPTH = 64,
    WIRE_PYTHON_DEPTH = 96,
    WIRE_ALIGNMENT = 1 << 16, // the largest page size
};

typedef uint32_t wire_string; // an offset into `strings`; 0 is no text

// A native frame is (module + 1) << 48 | address within the module. A Python frame is an index into `python_lines`.
typedef uint64_t wire_frame;
enum { WIRE_MODULE_SHIFT = 48 };

struct wire_python_line {
    wire_string file, function;
    int32_t line;
    uint32_t code, instruction; // a hash that tells functions apart, and the place in this one
};

struct wire_module {
    wire_string path, build_id; // the id in hexadecimal
};

// A figure with its extremes since the supervisor last reset them.
struct wire_gauge {
    _Atomic int64_t value, low, high;
};

struct wire_site {
    struct wire_gauge bytes, count;
    _Atomic int64_t created;
    // The site's figures at its device's peak. They hold if peak_number is the device's; otherwise the site has not
    // changed since the peak. This makes a new peak cost one increment, not a copy of every site.
    _Atomic int64_t peak_bytes, peak_count;
    _Atomic uint64_t peak_number;
    uint32_t first_frame; // the native frames, then the Python frames, each innermost first
    uint8_t native_depth, python_depth;
    uint8_t kind;
    uint8_t in_backward;
    int32_t device; // the process's own CUDA ordinal, or -1
};

// How often a thread's work at one site came next after its work at another. `from` is 0 for a thread's first work.
struct wire_transition {
    uint32_t from, to;
    _Atomic int64_t count;
};

struct wire_device {
    uint8_t uuid[16];
    _Atomic uint32_t has_uuid;
    _Atomic int64_t total_bytes;
    struct wire_gauge driver_bytes;
    _Atomic int64_t load, peak_load; // driver bytes and bytes in pools together, which peak when the pools are fullest
    _Atomic uint64_t peak_number, peak_nanoseconds;
};

// Becomes a series of the process, under this metric name.
struct wire_counter {
    char name[36];
    int32_t device;
    _Atomic int64_t value;
};

// Becomes a fact of the process.
struct wire_fact {
    wire_string key;
    _Atomic wire_string value;
};

// Becomes an event of the recording, field for field. `number` is 0 while it is being written.
struct wire_event {
    _Atomic uint64_t number;
    uint64_t nanoseconds; // CLOCK_MONOTONIC
    int64_t code, target;
    uint64_t bytes;
    int64_t free_bytes, total_bytes; // a total of 0 means that both are unknown
    int64_t launches;
    uint64_t snapshot; // its number; 0 for none
    uint32_t site;
    int32_t device;
    char kind[24], name[64], text[608];
};

struct wire_holding {
    uint32_t site;
    int64_t bytes, count;
};

struct wire_snapshot {
    _Atomic uint64_t number;
    uint32_t count;
    struct wire_holding holdings[WIRE_SITES];
};

// A thread in a driver call that may wait for the GPU. `call` is 0 between them. A call that seldom waits reads no
// clock: it zeroes both times, and the supervisor sets `seen_nanoseconds` when it first finds the thread there.
struct wire_thread {
    _Alignas(64) _Atomic int32_t id;
    _Atomic wire_string call;
    _Atomic uint64_t since_nanoseconds, seen_nanoseconds;
    _Atomic uint64_t caller_pc, caller_sp,
        caller_fp; // to unwind from, as /proc shows no registers of a thread that spins
};

struct wire_kernel {
    _Atomic uint64_t handle;
    _Atomic wire_string name;
};

static inline uint32_t wire_kernel_home(uint64_t handle) {
    return (uint32_t)((handle * 0x9E3779B97F4A7C15U) >> 40) % WIRE_KERNELS;
}
enum { WIRE_KERNEL_PROBES = 8 };

struct wire_launch {
    uint64_t kernel, stream; // a graph's kernel is 0, and so is the default stream
    uint32_t site;
};

// The first so many launches of the process are known to have ended well, if they were on this stream.
struct wire_stream {
    _Atomic uint64_t handle;
    _Atomic int64_t finished;
};

static inline uint32_t wire_stream_place(uint64_t handle) {
    return wire_kernel_home(handle) % WIRE_STREAMS;
}

enum wire_traceback_kind {
    WIRE_PRINTED,  // as the job wrote it, from the stack at `site`
    WIRE_UNCAUGHT, // of the exception that ended the main program
    WIRE_THREAD,   // where a thread was when another aborted
};

// Text in the form of a Python traceback. It grows until it is complete, or has been left alone for WIRE_PRINT_PAUSE.
struct wire_traceback {
    _Atomic uint64_t number, last_nanoseconds;
    uint64_t nanoseconds;
    _Atomic uint32_t length, is_complete;
    uint32_t kind, site;
    int32_t thread;
    char text[WIRE_TRACEBACK_BYTES];
};
#define WIRE_PRINT_PAUSE 1000000000U // nanoseconds

// The end of what the process has written to standard error, in a ring.
struct wire_stderr {
    _Atomic uint64_t bytes, last_nanoseconds;
    char text[WIRE_STDERR_BYTES];
};

enum wire_operation {
    WIRE_ALL_REDUCE,
    WIRE_REDUCE,
    WIRE_BROADCAST,
    WIRE_ALL_GATHER,
    WIRE_REDUCE_SCATTER,
    WIRE_ALL_TO_ALL,
    WIRE_GATHER,
    WIRE_SCATTER,
    WIRE_SEND,
    WIRE_RECEIVE,
    WIRE_OPERATION_COUNT
};

struct wire_collective {
    uint64_t items;
    uint32_t site;
    int32_t rank; // the root or the peer; -1 for none
    uint8_t operation, type;
};

// One rank's end of a NCCL communicator. Every rank makes the same collectives on it, in the same order.
struct wire_communicator {
    _Atomic uint64_t id; // the same on every rank; 0 in an unused entry
    int32_t rank, size;
    _Atomic uint64_t count, transfer_count;
    struct wire_collective calls[WIRE_COLLECTIVES]; // a ring, counting from 0
    struct wire_transfers {
        uint64_t count;
        struct wire_collective last;
    } transfers[WIRE_PEERS][2]; // sends and receives, for the first peers met
};

// What a thread keeps asking the system, while the supervisor requests it.
struct wire_checker {
    _Atomic int32_t thread;
    _Atomic uint64_t novel_nanoseconds; // when it last asked or wrote something new, or got a new answer
    _Atomic uint32_t repeats;           // of this check, since then
    int32_t error;                      // 0 if it succeeds
    char call[16], subject[256];
    uint64_t hash, next, seen[32];
};

struct wire_slot {
    int32_t pid, parent_pid;
    uint64_t started_nanoseconds;
    uint32_t forked;                    // a copy of its parent, not a new program
    char command[512];                  // arguments, each ended by a NUL; a process may end before /proc is read
    _Atomic int32_t exit_code_plus_one; // 0 until it calls exit
    _Atomic uint32_t requests;          // bits by which the supervisor turns costly hooks on
    _Atomic uint32_t site_count, frame_count, python_line_count, module_count, string_bytes, counter_count, fact_count;
    _Atomic uint32_t transition_count, communicator_count;
    _Atomic uint64_t event_count, snapshot_count, traceback_count;
    _Atomic uint64_t dropped_sites, dropped_objects;
    _Atomic uint64_t object_table, object_capacity; // where its entries of schema/objects.h are
    _Atomic uint32_t is_awaiting_read;              // it is ending after a failure; the supervisor clears this
    _Alignas(64) _Atomic int64_t launches;
    _Atomic int64_t finished_launches; // on every stream of a context
    _Alignas(64) struct wire_device devices[WIRE_DEVICES];
    struct wire_fact facts[WIRE_FACTS];
    struct wire_counter counters[WIRE_COUNTERS];
    struct wire_thread threads[WIRE_THREADS];
    struct wire_thread in_collective;            // the driver's calls nest inside NCCL's, so those have their own entry
    struct wire_checker checkers[WIRE_CHECKERS]; // by thread id
    struct wire_module modules[WIRE_MODULES];
    struct wire_event events[WIRE_EVENTS]; // a ring: event n is at n % WIRE_EVENTS, counting from 1
    struct wire_kernel kernels[WIRE_KERNELS];
    struct wire_launch recent_launches[WIRE_LAUNCHES]; // a ring, counting from 0
    struct wire_stream streams[WIRE_STREAMS];
    struct wire_stderr standard_error, at_device_assert; // the second is a copy, as the driver prints the assertion
    struct wire_traceback tracebacks[WIRE_TRACEBACKS];   // a ring, like the events
    struct wire_communicator communicators[WIRE_COMMUNICATORS];
    struct wire_site sites[WIRE_SITES]; // site 0 is never used
    struct wire_transition transitions[WIRE_TRANSITIONS];
    struct wire_python_line python_lines[WIRE_PYTHON_LINES];
    wire_frame frames[WIRE_FRAMES];
    char strings[WIRE_STRING_BYTES];
    struct wire_snapshot snapshots[WIRE_SNAPSHOTS]; // a ring, like the events
};

// A slot's state is one of these, or the negated pid of the process that is filling it in.
enum { WIRE_SLOT_FREE, WIRE_SLOT_READY };

struct wire_header {
    uint64_t magic, slot_bytes;
    uint32_t slot_count;
    _Atomic uint32_t dropped_processes;
    _Atomic int32_t states[WIRE_SLOTS];
};

// Linux refuses /proc/PID/fd to a process in another user namespace. Such a process makes its slot as a System V
// segment, and leaves the id here. The registry is a segment too, whose id is REGISTRY; both are already marked for
// removal.
struct wire_registry {
    char token[24];
    _Atomic int32_t entries[WIRE_REGISTRY_ENTRIES]; // an id plus one; 0 when empty
};

#define WIRE_ROUNDED(bytes) (((bytes) + WIRE_ALIGNMENT - 1) / WIRE_ALIGNMENT * WIRE_ALIGNMENT)
#define WIRE_HEADER_BYTES WIRE_ROUNDED(sizeof(struct wire_header))
#define WIRE_SLOT_BYTES WIRE_ROUNDED(sizeof(struct wire_slot))
#define WIRE_SLOT_OFFSET(index) (WIRE_HEADER_BYTES + (uint64_t)(index)*WIRE_SLOT_BYTES)
