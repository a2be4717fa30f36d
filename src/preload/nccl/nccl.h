// What the files of NCCL hooks share.
#pragma once
#include "preload/core/hooks.h"

extern const struct hook_family nccl_library;

enum { NCCL_OK = 0, NCCL_INTERNAL_ERROR = 3, NCCL_IN_PROGRESS = 7 };

struct nccl_id {
    char bytes[128];
};

static inline bool nccl_accepted(int result) {
    return result == NCCL_OK || result == NCCL_IN_PROGRESS;
}

// NULL if it cannot be told from others, or there is no room for it.
struct wire_communicator *communicator_of(void *handle);
void communicator_was_used(struct wire_communicator *shared, void *handle);

// Shows the supervisor that the thread is in NCCL, which spins while it connects to ranks that have not come.
void nccl_call_begins(const char *call, _Atomic wire_string *name);
void nccl_call_ends(void);

#define NCCL_HOOK(name, parameters, arguments, before, after) \
    HOOK(nccl_library, int, name, parameters) {               \
        static _Atomic wire_string call_name;                 \
        __typeof__(&hook_##name) real = REAL(name);           \
        if (!real) return NCCL_INTERNAL_ERROR;                \
        before;                                               \
        nccl_call_begins(#name, &call_name);                  \
        int result = real arguments;                          \
        nccl_call_ends();                                     \
        after;                                                \
        return result;                                        \
    }
