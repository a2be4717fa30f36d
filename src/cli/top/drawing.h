// What the files that draw a job share.
#pragma once
#include "cli/top/page.h"
#include "report/figures/curve.h"

struct drawing {
    struct page *page;
    struct terminal *terminal;
    struct phrases *phrases;
    const struct job *job;
    const struct model *model;
    struct axis axis;
    size_t most_rows;
};

// page_job.c
const struct loop *stepper_loop(const struct model *model, struct stepper stepper);
double recent_rate(const struct drawing *drawing, const struct process *process, const struct series *counter);
const char *brief_rate(struct phrases *phrases, double rate);
double bytes_held_by(const struct drawing *drawing, const struct process *process, bool on_gpu, double *trend);

// page_processes.c
void put_process_table(const struct drawing *drawing);
