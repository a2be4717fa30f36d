// What a thread's time went to: the phases of a step, and the lines within them.
#pragma once
#include "analysis/stacks.h"
#include "base/map.h"

// X(constant, name in reports)
#define PHASES(X)                             \
    X(PHASE_CODE, NULL)                       \
    X(PHASE_NEXT_BATCH, "next batch")         \
    X(PHASE_FORWARD, "forward")               \
    X(PHASE_BACKWARD, "backward")             \
    X(PHASE_OPTIMIZER, "optimizer")           \
    X(PHASE_RANKS, "waiting for ranks")       \
    X(PHASE_LOGGING, "logging")               \
    X(PHASE_SAVING, "saving")                 \
    X(PHASE_COMPILING, "compiling")           \
    X(PHASE_COLLECTING, "collecting garbage") \
    X(PHASE_EMPTYING, "emptying the cache")   \
    X(PHASE_IMPORTING, "importing")           \
    X(PHASE_GPU_WAIT, "waiting for the GPU")  \
    X(PHASE_ASLEEP, "sleeping or waiting")

#define X(constant, name) constant,
enum phase { PHASES(X) PHASE_COUNT };
#undef X
const char *phase_name(enum phase phase); // NULL for code that is in no phase

enum { THIRDS = 3 };

struct time_part {
    enum phase phase;
    const struct frame *line; // NULL for time that has no stack
    int stack;                // the one seen most
    double seconds, running, stack_seconds;
};

typedef LIST(struct time_part) time_parts;

// Each list has the most time first.
struct time_profile {
    double seconds;           // that were sampled
    time_parts calls;         // a phase goes to the user's line that started it
    time_parts lines;         // everything goes to the user's innermost line
    double waiting[THIRDS];   // the share of each third in which it waited for its GPU or for other ranks, or saved
    double waiting_for_ranks; // in seconds
};

// Matching frames against all that is known is slow, so the answers are kept. All zeros is a fresh one.
struct phase_cache {
    struct map frames;
};

struct time_profile time_profile_of(const struct model *model, struct phase_cache *cache, const struct process *process,
                                    int thread, struct span span);
void time_profile_free(struct time_profile *profile);
double phase_seconds(const struct time_profile *profile, enum phase phase);

static inline bool phase_is_model(enum phase phase) {
    return phase == PHASE_FORWARD || phase == PHASE_BACKWARD || phase == PHASE_OPTIMIZER;
}
