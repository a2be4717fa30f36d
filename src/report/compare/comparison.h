// Runs side by side. Each later run is judged against the first.
#pragma once
#include "report/figures/job.h"
#include "report/phrases.h"

enum outcome {
    OUTCOME_HEALTHY, // neither run has an alarm
    OUTCOME_FIXED,
    OUTCOME_IMPROVED,
    OUTCOME_UNCHANGED,
    OUTCOME_INCONCLUSIVE,
    OUTCOME_WORSE,
};

// Something that became of a finding or a call site.
struct change {
    const char *how;           // vanished, appeared, remains; for sites also "stopped growing" and "started growing"
    const char *what;          // "gpu-leak/stream", "tensors"
    const struct frame *where; // in the later run, if it is there; may be NULL
    const char *place;         // that frame in words, or ""
    double peak_bytes;         // of a site, else NAN
    const struct finding *finding; // NULL for a site
};

struct setting_change {
    const char *name, *before, *after; // a value is NULL where the run has none
    bool names_hosts;
};

enum { MOST_LINE_CHANGES = 4 };

struct speed_change {
    const char *sentence;  // NULL unless both runs have steps
    double speedup, error; // the error is half the width of a 95% interval
    bool is_clear;
    struct line_change {
        const struct time_share *line;
        double before, after; // seconds a step
    } lines[MOST_LINE_CHANGES];
    size_t line_count;
};

struct compared_run {
    const char *name, *path;
    const struct model *model;
    const struct verdict *verdict;

    // Filled in by comparison_make; the rest only for runs after the first.
    struct job_figures figures;
    struct phrases phrases;
    enum outcome outcome;
    text_list reasons;
    struct speed_change speed;
    LIST(struct change) findings, sites;
    LIST(struct setting_change) settings;
};

void comparison_make(struct compared_run *runs, size_t count);
void comparison_free(struct compared_run *runs, size_t count);

// Sets the later run's outcome, reasons and findings.
void judge_fix(struct compared_run *before, struct compared_run *after);

void compare_speed(const struct compared_run *before, struct compared_run *after);
const struct pace *main_pace(const struct verdict *verdict); // NULL unless it has enough steps

const char *outcome_name(enum outcome outcome);     // "fixed"
const char *outcome_sentence(enum outcome outcome); // "the fix worked"
