// The jobs on view, each followed through its recording.
#pragma once
#include "analysis/stacks.h"
#include "cli/top/budget.h"
#include "finding/finding.h"
#include "model/model.h"

enum { TREND_POINTS = 12 };

struct memory_row {
    const char *label;
    double bytes, trend[TREND_POINTS]; // the trend is NAN where it is unknown
};

typedef LIST(struct memory_row) memory_rows;

struct stepper {
    int process, loop; // the loop may be 0
    double rank;       // NAN for none
};

// What is costly to work out. It is renewed whenever the whole recording is read.
struct digest {
    double time;
    struct verdict verdict;
    struct verdict recent;         // has the paces of the last minute, and owns the rows' text
    LIST(struct stepper) steppers; // the processes that run the main loop, and then the other ranks
    int holder;                    // the process whose memory the rows divide up
    memory_rows gpu, host;
};

struct job {
    char *path;
    int supervisor;      // the pid of the gpuwhy that writes it; 0 unless it was found on this machine
    double gone_since;   // by clock_monotonic; 0 while that gpuwhy lives, and negative once another has the path
    struct model *model; // NULL until it has been read
    struct error error;  // of the last read; empty if that went well
    struct digest digest;
    struct budget reading, catching_up;
    double advanced_at; // by clock_monotonic, when the recording's clock last moved
    double modified;    // the file's time when it was last read whole
    bool is_final;      // it has been read since its gpuwhy went
};

// All zeros is an empty set.
struct jobs {
    LIST(struct job *) list;
    bool searches; // for this user's jobs on this machine
    struct budget search;
};

struct job *jobs_add(struct jobs *jobs, const char *path);
void jobs_search(struct jobs *jobs);
void jobs_update(struct jobs *jobs); // does what is due
void jobs_free(struct jobs *jobs);

bool job_is_over(const struct job *job);
struct span job_trend_span(const struct job *job);
void digest_make(struct job *job);
bool digest_has_stepper(const struct digest *digest, int process);
void digest_free(struct digest *digest);
