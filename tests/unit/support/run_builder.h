// Makes up runs for tests. Ids are handed out in order, and the model's duration follows the latest time given.
//
//     struct run_builder run = run_new();
//     int job = add_process(&run, "train.py", 0);
//     int site = add_site(&run, job, SITE_STREAM, 0, add_user_stack(&run, "sim.cu", 41));
//     add_ramp(&run, site_series(&run, site, METRIC_SITE_COUNT), 0, 60, 0, 10);
//     ... judge_run(run.model, ...);
//     model_free(run.model);
#pragma once
#include "model/model.h"

struct run_builder {
    struct model *model;
    struct row_sink also; // if set, gets every row too
    int last_id[ROW_CLOCK];
};

struct run_builder run_new(void);
void add_row(struct run_builder *run, struct row row);
void add_fact(struct run_builder *run, int process, const char *key, const char *value);
void add_device(struct run_builder *run, int index, double total_bytes);
void run_until(struct run_builder *run, double time);

// Hooked, in the job, alive from time 0, with a pid of 1000 + its id.
int add_process(struct run_builder *run, const char *name, int parent);
void end_process(struct run_builder *run, int process, double time, int exit_code, int signal);
int add_stack(struct run_builder *run, const struct frame *frames, size_t count); // innermost first
int add_user_stack(struct run_builder *run, const char *file, int line);          // Python's, if the file ends in .py
int add_site(struct run_builder *run, int process, enum site_kind kind, int device, int stack);
int add_event(struct run_builder *run, struct row_event event); // each gives the row its id
int add_activity(struct run_builder *run, struct row_activity activity);

// Each makes the series at the first call.
int process_series(struct run_builder *run, const char *metric, int process, int device);
int site_series(struct run_builder *run, int site, const char *metric);
void add_sample(struct run_builder *run, int series, double time, double value);
// Ten samples a second, from `from` to `to` inclusive.
void add_ramp(struct run_builder *run, int series, double from, double to, double start_value, double slope);
void add_curve(struct run_builder *run, int series, double from, double to, double (*value_at)(double time));
