// Everything that piles up in one process on one device is one leak, named after its heaviest pile.
#pragma once
#include "analysis/gpu/failure.h"
#include "analysis/gpu/piles.h"

struct leak {
    struct gpu_user user;
    pile_list piles; // heaviest first
};

// The process's life, or the user's window, without the time that it took to exit.
struct trend_window working_window(const struct rule_context *context, struct gpu_user user);

// The largest; it has no piles if there is none. Release it with free(leak.piles.items).
struct leak leak_before(const struct rule_context *context, const struct failure *failure);

double leak_bytes_per_second(const struct leak *leak);
double leak_grown_bytes(const struct leak *leak);

// These need at least one pile.
double leak_seconds_to_full(const struct leak *leak);
bool leak_is_plan_cache(const struct leak *leak);         // PyTorch keeps thousands of cuFFT plans, one for each shape
bool leak_is_in_replaced_worker(const struct leak *leak); // a sibling piled up the same, before it or after
// Two like findings can show that workers are replaced even where their growth has no line.
bool leak_follows_replaced_worker(const struct leak *leak, const struct finding *earlier);

// Fills in the finding's place, summary, evidence and fix.
void leak_describe(const struct rule_context *context, const struct leak *leak, struct finding *finding);

// Notes a context on a GPU that its process does not work on.
void note_stray_contexts(const struct rule_context *context);
