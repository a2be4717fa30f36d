// What is kept of a job's recordings. Times here are seconds since the epoch, the one clock that hosts share.
#pragma once
#include "base/map.h"
#include "base/strings.h"
#include "verdict/merge.h"

struct part { // a recording
    const char *file, *host, *job_id;
    double started, ended;
};

// A rank, or a whole recording that has no ranks in it.
struct task {
    size_t part;
    int process;          // that leads it in its recording
    int rank, world_size; // -1 and 0 when unknown
    double ended;         // NAN if it outlived its recording
    int exit_code, signal;
    bool was_stopped; // it ended after its job was told to stop
};

typedef LIST(size_t) task_set; // places in the list of tasks

struct observation {
    size_t task;
    double from, to; // NAN when the finding has no time
    double bytes_per_second;
};

// Like findings: those with one id and one cause, at one line.
struct group {
    struct finding *finding;  // a copy of the most telling; NULL once it has been folded into another
    struct observation shown; // where that one was seen
    LIST(struct observation) observations;
    bool leads; // the other ranks' trouble follows from it
};

struct gap {
    struct not_checked text;
    task_set tasks;
};

struct merge {
    struct verdict *verdict;
    LIST(struct part) parts;
    LIST(struct task) tasks;
    LIST(struct group) groups;
    LIST(struct gap) gaps;
    struct map group_places, gap_places; // by a hash of what makes them alike, to the place + 1
    struct map listed;                   // the loops, excuses and alerts that the verdict has
    size_t peak_part;                    // the one with the fullest GPU
    double peak_bytes;
};

#define NOT_SEEN_IN "not seen in "

// tasks.c
void tasks_add(struct merge *merge, const struct model *model); // those of the newest part
// The tasks of the newest part that a finding is about.
void tasks_of_finding(const struct merge *merge, const struct model *model, const struct finding *finding,
                      task_set *tasks);
task_set tasks_of_group(const struct group *group); // release it with free(set.items)
uint64_t place_key(const struct frame *where);      // equal for one line on any host

// labels.c: the text belongs to the verdict.
const char *label_ranks(const struct merge *merge, const task_set *tasks); // "0-3,7"; NULL if none has a rank
const char *label_hosts(const struct merge *merge, const task_set *tasks); // "node1, node2"; NULL if unknown
const char *label_tasks(const struct merge *merge, const task_set *tasks); // "ranks 0-3", or the files' names
const char *label_task(const struct merge *merge, size_t task);            // "rank 3 on node2"
const char *rank_words(const struct merge *merge, const char *ranks);      // "rank 3", "ranks 0-3"
const char *label_missing_ranks(const struct merge *merge);                // "4-7"; NULL if none is
const char *label_repeated_ranks(const struct merge *merge);               // those in more than one recording

// copy.c
struct location copy_location(struct verdict *verdict, const struct location *location);
struct ledger *copy_ledger(struct verdict *verdict, const struct ledger *ledger);
struct pace copy_pace(struct verdict *verdict, struct pace pace);
void copy_communicators(struct verdict *to, const struct verdict *from);
struct finding *copy_finding(struct verdict *verdict, const struct finding *finding);

// blame.c: tells cause from consequence across ranks.
void blame_ranks(struct merge *merge);

static inline bool is_failure(const struct finding *finding) {
    return finding->severity == SEVERITY_ERROR && !finding_is(finding, TRAIT_STALL);
}

static inline bool is_collective(const struct finding *finding) {
    return finding_is(finding, TRAIT_COLLECTIVE);
}
