// Call sites as a reader thinks of them: one entry for a line and a kind, whatever the process or the path to it.
#pragma once
#include "analysis/trend.h"
#include "finding/finding.h"

enum site_memory {
    MEMORY_GPU,     // from the driver, with nothing seen inside it
    MEMORY_POOL,    // from the driver, for a pool whose contents are sites too
    MEMORY_IN_POOL, // those contents
    MEMORY_HOST,
    MEMORY_NONE, // things that are only counted
};

enum site_memory site_memory(const struct site *site);

struct site_group {
    enum site_kind kind;
    enum site_memory memory;
    const struct frame *where; // NULL when there is no stack
    LIST(const struct site *) sites;
    bool is_blamed;                // an alarm points at it
    double peak_bytes, peak_count; // each site's own peak, added up
    // Filled in by site_groups_rank. The series is of bytes where there are any, else of objects.
    struct series live;
    struct trend trend;
};

typedef LIST(struct site_group) site_groups;

// The job's sites on a device, or on ANY_DEVICE and the host: those blamed first, then the largest. The groups point
// into the model.
site_groups site_groups_of(const struct model *model, const struct verdict *verdict, int device);
// Fits each group's trend, and puts what grows first.
void site_groups_rank(site_groups *groups, const struct model *model);
void site_groups_free(site_groups *groups);

// Whether frames of two runs are the same piece of code, though its line may have moved or its file been copied.
bool is_same_code(const struct frame *one, const struct frame *other);
