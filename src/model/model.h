// One run in memory, built from rows and bounded however long the run is. Text and pointers into it hold until the
// next model_put. A reference to a row that does not exist is dropped on the way in, so look-ups can trust ids.
#pragma once
#include "base/alloc.h"
#include "base/error.h"
#include "knowledge/classes.h"
#include "schema/rows.h"
#include "store/thinning.h"

typedef LIST(struct row_fact) fact_list;
typedef LIST(struct row_event *) event_list;

struct series {
    struct row_series key;
    point_list points; // in time order; old ones are thinned
};

struct stack {
    size_t count;
    const struct frame *const *frames; // innermost first
};

struct site {
    struct row_site row;
    const struct series *bytes, *count, *created; // each may be NULL
};

static inline enum site_role site_role(const struct site *site) {
    return site_kind_role(site->row.kind);
}

struct loop {
    struct row_loop row;
    const struct series *turns; // may be NULL
};

struct holder {
    struct row_holder row;
    const struct holder *parent;                  // may be NULL
    const struct series *amounts[RESOURCE_COUNT]; // each of these may be NULL too
    const struct series *items, *limit, *aliased;
    LIST(const struct series *) sites;
};

struct process {
    struct row_process row;
    LIST(struct site *) sites;
    LIST(struct loop *) loops;
    LIST(struct holder *) holders; // each after its parent
    LIST(struct series *) series;  // those that belong to none of these
    fact_list facts;
    event_list events;                      // in time order
    LIST(struct row_activity *) activities; // in no order
};

struct model {
    double duration; // the latest ROW_CLOCK
    fact_list facts;
    LIST(struct row_device) devices;
    LIST(struct process *) processes; // by id; the job's first process has id 1
    LIST(struct series *) series;     // those that belong to no process
    event_list events;                // of the run and of every process, in time order
    LIST(struct row *) alerts;
    struct model_index *index;
};

struct model *model_new(void);
struct model *model_load(const char *path, struct error *error); // NULL on failure
void model_put(struct model *model, const struct row *row);
void model_free(struct model *model);
struct row_sink model_sink(struct model *model);

// Each gives NULL for what is not there. A process of 0 means the run.
const struct process *model_process(const struct model *model, int id);
const struct process *model_process_by_pid(const struct model *model, int pid, double time);
const struct site *model_site(const struct model *model, int id);
const struct row_device *model_device(const struct model *model, int index);
const struct series *model_series(const struct model *model, const char *metric, int process, int device);
const char *model_fact(const struct model *model, int process, const char *key);
double model_fact_number(const struct model *model, int process, const char *key); // NAN when absent

struct stack model_stack(const struct model *model, int id); // empty when absent
// The innermost frame in the user's own code, else the innermost that says something. NULL for an empty stack.
const struct frame *stack_where(struct stack stack);
uint64_t stack_line_key(const struct model *model, int stack);                // the frame_line_key of that frame
double process_end(const struct model *model, const struct process *process); // the duration, if it has not ended

size_t series_count_to(const struct series *series, double time); // of its points at or before this time

// Each takes NULL, and gives NAN where the series says nothing.
double series_at(const struct series *series, double time);
double series_last(const struct series *series);
double series_low(const struct series *series, double from, double to);
double series_high(const struct series *series, double from, double to);
double series_mean(const struct series *series, double from, double to);     // weighted by time
double series_increase(const struct series *series, double from, double to); // of a counter; 0 before its first sample
