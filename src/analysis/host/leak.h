// Growth on the host, which host-leak reports and host-oom looks back for.
#pragma once
#include "analysis/host/lines.h"
#include "rules/rule.h"

enum leak_cause {
    LEAK_UNKNOWN,
    LEAK_NATIVE_HEAP,
    LEAK_PYTHON_OBJECTS,
    LEAK_MAPPING,
    LEAK_THREADS,
    LEAK_PINNED,
    LEAK_SHARED_MEMORY,
    LEAK_COPY_ON_WRITE,
    LEAK_RETENTION,
    LEAK_PROCESSES,
    LEAK_DESCRIPTORS,
};

enum { MOST_NAMED = 15 };

// The same growth in one process or in several like ones. What is not a total describes the one that grows fastest.
struct leak {
    enum leak_cause cause;
    const struct process *process;
    struct holders holders;
    const struct series *series; // the one that `trend` was fitted to; NULL if that was a sum
    struct trend trend;

    int processes;
    const struct process *others[MOST_NAMED];               // the first few of the like ones
    double bytes, bytes_per_second, bytes_per_second_error; // totals; 0 for descriptors
};

typedef LIST(struct leak) leak_list;

struct leak_search {
    const struct rule_context *context;
    double until;         // NAN, or the time at which memory ran out
    double least_seconds; // of growth
    double end;           // set by leaks_find: where growth stops being judged
    leak_list leaks;      // release it with free(leaks.items)
};

// Finds what grows, with like processes merged and the most bytes first. Whether it matters is left to the caller.
void leaks_find(struct leak_search *search);

// The parts of leaks_find.
struct trend leak_trend(const struct leak_search *search, const struct process *process, const struct series *series);
bool leak_has_grown(const struct leak_search *search, const struct trend *trend, double least);
struct leak leak_of_bytes(enum leak_cause cause, const struct process *process, const struct series *series,
                          struct trend trend);
double leak_rate(const struct model *model, const struct leak *leak, const char *metric); // of its process, meanwhile
bool find_private_leak(const struct leak_search *search, const struct process *process, struct leak *leak);
bool find_copy_on_write(const struct leak_search *search, const struct process *process, struct leak *leak);

const char *leak_cause_name(enum leak_cause cause);
const char *leak_summary(const struct rule_context *context, const struct leak *leak);
// Fills in a finding's location, fix, fitted line and evidence of growth.
void leak_present(const struct rule_context *context, const struct leak *leak, struct finding *finding);
