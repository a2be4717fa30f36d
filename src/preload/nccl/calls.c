// Collectives, sends and receives. They are noted before the call, which may never return.
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/events.h"
#include "preload/core/known_stacks.h"
#include "preload/core/python_stack.h"
#include "preload/core/sites.h"
#include "preload/nccl/nccl.h"

static THREAD_LOCAL int32_t thread_id;
static THREAD_LOCAL int depth; // NCCL calls its own functions too

void nccl_call_begins(const char *call, _Atomic wire_string *name) {
    struct wire_slot *slot = session_slot();
    if (depth++ || !slot) return;
    if (!*name && hook_enter()) {
        *name = string_intern(call);
        hook_leave();
    }
    if (!thread_id) thread_id = (int32_t)syscall(SYS_gettid);
    atomic_store_explicit(&slot->in_collective.id, thread_id, memory_order_relaxed);
    atomic_store_explicit(&slot->in_collective.seen_nanoseconds, 0, memory_order_relaxed);
    atomic_store_explicit(&slot->in_collective.call, *name, memory_order_release);
}

void nccl_call_ends(void) {
    struct wire_slot *slot = session_slot();
    if (!--depth && slot && slot->in_collective.id == thread_id)
        atomic_store_explicit(&slot->in_collective.call, 0, memory_order_release);
}

static uint32_t site_of_call(enum wire_operation operation) {
    if (!python_is_present()) return native_launch_site(operation);
    uint32_t site = site_of_python_call();
    return site ? site : site_of_python_line();
}

static void note_transfer(struct wire_communicator *shared, struct wire_collective call) {
    for (uint32_t probe = 0; probe < WIRE_PEERS; probe++) {
        struct wire_transfers *transfers =
            &shared->transfers[((uint32_t)call.rank + probe) % WIRE_PEERS][call.operation == WIRE_RECEIVE];
        if (transfers->count && transfers->last.rank != call.rank) continue;
        transfers->last = call;
        transfers->count++;
        break;
    }
    atomic_store_explicit(&shared->transfer_count, shared->transfer_count + 1, memory_order_release);
}

// NCCL allows one thread at a time on a communicator, so there is no lock.
static struct wire_communicator *note(void *handle, enum wire_operation operation, size_t items, int type, int rank) {
    struct wire_communicator *shared = depth ? NULL : communicator_of(handle);
    if (!shared) return NULL;
    struct wire_collective call = {items, site_of_call(operation), rank, (uint8_t)operation, (uint8_t)type};
    uint64_t count = atomic_load_explicit(&shared->count, memory_order_relaxed);
    if (operation >= WIRE_SEND) {
        note_transfer(shared, call);
    } else {
        shared->calls[count % WIRE_COLLECTIVES] = call;
        atomic_store_explicit(&shared->count, count + 1, memory_order_release);
    }
    return shared;
}

#define CALL(name, operation, rank, parameters, arguments)                                   \
    NCCL_HOOK(name, parameters, arguments,                                                   \
              struct wire_communicator *shared = note(handle, operation, items, type, rank), \
              if (shared && result == NCCL_OK) communicator_was_used(shared, handle))

#define AMONG_ALL(name, operation)                                                                        \
    CALL(name, operation, -1, (void *from, void *to, size_t items, int type, void *handle, void *stream), \
         (from, to, items, type, handle, stream))
// The fifth argument is a way to reduce, or a root.
#define WITH_ONE_MORE(name, operation, rank)                                                                           \
    CALL(name, operation, rank, (void *from, void *to, size_t items, int type, int fifth, void *handle, void *stream), \
         (from, to, items, type, fifth, handle, stream))
#define ONE_BUFFER(name, operation)                                                                           \
    CALL(name, operation, rank, (void *buffer, size_t items, int type, int rank, void *handle, void *stream), \
         (buffer, items, type, rank, handle, stream))

AMONG_ALL(ncclAllGather, WIRE_ALL_GATHER)
AMONG_ALL(ncclAlltoAll, WIRE_ALL_TO_ALL)
WITH_ONE_MORE(ncclAllReduce, WIRE_ALL_REDUCE, -1)
WITH_ONE_MORE(ncclReduceScatter, WIRE_REDUCE_SCATTER, -1)
WITH_ONE_MORE(ncclBroadcast, WIRE_BROADCAST, fifth)
WITH_ONE_MORE(ncclGather, WIRE_GATHER, fifth)
WITH_ONE_MORE(ncclScatter, WIRE_SCATTER, fifth)
ONE_BUFFER(ncclBcast, WIRE_BROADCAST)
ONE_BUFFER(ncclSend, WIRE_SEND)
ONE_BUFFER(ncclRecv, WIRE_RECEIVE)
CALL(ncclReduce, WIRE_REDUCE, root,
     (void *from, void *to, size_t items, int type, int how, int root, void *handle, void *stream),
     (from, to, items, type, how, root, handle, stream))
NCCL_HOOK(ncclGroupEnd, (void), (), , )

static void reset(void) {
    thread_id = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
