#include "run_builder.h"

#include <math.h>

#include "base/strings.h"
#include "schema/names.h"

struct run_builder run_new(void) {
    struct run_builder run = {.model = model_new()};
    add_fact(&run, 0, FACT_FINISHED, "1");
    return run;
}

void add_row(struct run_builder *run, struct row row) {
    if (run->also.put) run->also.put(run->also.context, &row); // first, as the row may borrow the model's text
    model_put(run->model, &row);
}

void add_fact(struct run_builder *run, int process, const char *key, const char *value) {
    add_row(run, (struct row){ROW_FACT, .fact = {process, key, value}});
}

void add_device(struct run_builder *run, int index, double total_bytes) {
    add_row(run, (struct row){ROW_DEVICE, .device = {index, "GPU-test", "Test GPU", total_bytes, 90}});
}

void run_until(struct run_builder *run, double time) {
    if (time > run->model->duration) add_row(run, (struct row){ROW_CLOCK, .clock = time});
}

int add_process(struct run_builder *run, const char *name, int parent) {
    int id = ++run->last_id[ROW_PROCESS];
    add_row(run, (struct row){ROW_PROCESS, .process = {.id = id,
                                                       .pid = 1000 + id,
                                                       .parent = parent,
                                                       .in_job = true,
                                                       .hooked = true,
                                                       .ended = NAN,
                                                       .exit_code = -1,
                                                       .name = name,
                                                       .command = name,
                                                       .user = "user"}});
    return id;
}

void end_process(struct run_builder *run, int process, double time, int exit_code, int signal) {
    struct row row = {ROW_PROCESS, .process = model_process(run->model, process)->row};
    row.process.ended = time;
    row.process.exit_code = exit_code;
    row.process.signal = signal;
    add_row(run, row);
    run_until(run, time);
}

int add_stack(struct run_builder *run, const struct frame *frames, size_t count) {
    int ids[MAX_STACK_FRAMES] = {0};
    for (size_t i = 0; i < count; i++) {
        ids[i] = ++run->last_id[ROW_FRAME];
        add_row(run, (struct row){ROW_FRAME, .frame = {ids[i], frames[i]}});
    }
    int id = ++run->last_id[ROW_STACK];
    add_row(run, (struct row){ROW_STACK, .stack = {id, count, ids}});
    return id;
}

int add_user_stack(struct run_builder *run, const char *file, int line) {
    struct frame frame = {"work", file, .line = line, .is_python = text_ends(file, ".py"), .is_user = true};
    return add_stack(run, &frame, 1);
}

int add_site(struct run_builder *run, int process, enum site_kind kind, int device, int stack) {
    int id = ++run->last_id[ROW_SITE];
    add_row(run, (struct row){ROW_SITE, .site = {id, process, device, stack, kind,
                                                 .pool = kind == SITE_TENSOR ? "pytorch" : NULL}});
    return id;
}

int add_event(struct run_builder *run, struct row_event event) {
    event.id = ++run->last_id[ROW_EVENT];
    add_row(run, (struct row){ROW_EVENT, .event = event});
    run_until(run, event.time);
    return event.id;
}

int add_activity(struct run_builder *run, struct row_activity activity) {
    activity.id = ++run->last_id[ROW_ACTIVITY];
    add_row(run, (struct row){ROW_ACTIVITY, .activity = activity});
    run_until(run, activity.to);
    return activity.id;
}

static int add_series(struct run_builder *run, struct row_series series) {
    series.id = ++run->last_id[ROW_SERIES];
    add_row(run, (struct row){ROW_SERIES, .series = series});
    return series.id;
}

int process_series(struct run_builder *run, const char *metric, int process, int device) {
    const struct series *known = model_series(run->model, metric, process, device);
    return known ? known->key.id : add_series(run, (struct row_series){0, process, 0, device, .metric = metric});
}

int site_series(struct run_builder *run, int site, const char *metric) {
    const struct site *owner = model_site(run->model, site);
    const struct series *known = owner->created;
    if (text_is(metric, METRIC_SITE_BYTES)) known = owner->bytes;
    if (text_is(metric, METRIC_SITE_COUNT)) known = owner->count;
    if (known) return known->key.id;
    return add_series(run, (struct row_series){0, owner->row.process, site, owner->row.device, .metric = metric});
}

void add_sample(struct run_builder *run, int series, double time, double value) {
    add_row(run, (struct row){ROW_SAMPLE, .sample = {series, time, value, value, value}});
    run_until(run, time);
}

void add_ramp(struct run_builder *run, int series, double from, double to, double start_value, double slope) {
    for (long tick = 0; tick <= lround((to - from) * 10); tick++)
        add_sample(run, series, from + (double)tick / 10, start_value + slope * (double)tick / 10);
}

void add_curve(struct run_builder *run, int series, double from, double to, double (*value_at)(double time)) {
    for (long tick = 0; tick <= lround((to - from) * 10); tick++)
        add_sample(run, series, from + (double)tick / 10, value_at(from + (double)tick / 10));
}
