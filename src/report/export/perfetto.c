// The Trace Event Format, in JSON, which Perfetto and chrome://tracing open. A trace's pids are the recording's
// process ids, since a real pid can be used twice in a long run; the real one is in each process's name.
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/steps.h"
#include "base/strings.h"
#include "report/export/export.h"
#include "report/figures/job.h"
#include "report/figures/sites.h"
#include "report/json_values.h"
#include "report/phrases.h"

enum { RUN_PID = INT_MAX, MOST_SITES = 50 };

struct trace {
    FILE *out;
    const struct model *model;
    struct phrases phrases;
    bool has_events;
};

static json_t *microseconds(double seconds) {
    return json_of_number(round(fmin(fmax(seconds, 0), 1e9) * 1e6));
}

static json_t *new_event(const char *phase, const char *name, int pid, double time, json_t *arguments) {
    return json_pack("{ss so si si so so}", "ph", phase, "name", json_of_text(name), "pid", pid, "tid", pid, "ts",
                     microseconds(time), "args", arguments);
}

static void put_event(struct trace *trace, json_t *event) {
    fputs(trace->has_events ? ",\n" : "\n", trace->out);
    trace->has_events = true;
    json_print(trace->out, event, false);
}

static void put_process_name(struct trace *trace, int pid, const char *name) {
    put_event(trace, new_event("M", "process_name", pid, 0, json_pack("{so}", "name", json_of_text(name))));
}

// There may be millions of samples, so the name is encoded once and the rest is printed.
static void put_counter(struct trace *trace, int pid, const char *name, const struct series *series) {
    json_t *text = json_of_text(name);
    char *quoted = json_dumps(text, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    for (size_t i = 0; quoted && i < series->points.count; i++) {
        const struct point *point = &series->points.items[i];
        if (isfinite(point->value))
            fprintf(trace->out, ",\n{\"ph\":\"C\",\"name\":%s,\"pid\":%d,\"ts\":%.0f,\"args\":{\"value\":%.15g}}",
                    quoted, pid, fmin(fmax(point->time, 0), 1e9) * 1e6, point->value);
    }
    free(quoted);
    json_decref(text);
}

static void put_metrics(struct trace *trace, int pid, struct series *const *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct row_series *key = &list[i]->key;
        put_counter(trace, pid,
                    key->device < 0 ? key->metric : phrase(&trace->phrases, "GPU %d %s", key->device, key->metric),
                    list[i]);
    }
}

static void put_sites(struct trace *trace, const struct verdict *verdict) {
    site_groups groups = site_groups_of(trace->model, verdict, ANY_DEVICE);
    site_groups_rank(&groups, trace->model);
    for (size_t i = 0; i < groups.count && i < MOST_SITES; i++) {
        const struct site_group *group = &groups.items[i];
        const char *name = phrase(&trace->phrases, "%s of %s%s", group->peak_bytes > 0 ? "bytes" : "count",
                                  site_kind_plural(group->kind), group->memory == MEMORY_POOL ? " for a pool" : "");
        if (group->where)
            name = phrase_join(&trace->phrases, name, " from ", phrase_frame(&trace->phrases, group->where));
        put_counter(trace, RUN_PID, name, &group->live);
    }
    site_groups_free(&groups);
}

static void put_steps(struct trace *trace, const struct process *process) {
    stage_list stages = stages_of(trace->model, process);
    for (size_t i = 0; i < stages.count; i++) {
        const struct loop *loop = stages.items[i].loop;
        struct stack stack = model_stack(trace->model, loop->row.stack);
        if (!stack.count || !loop->turns) continue;
        const char *place = phrase_place(&trace->phrases, stack.frames[0]);
        struct series seconds = loop_turn_series(loop);
        put_counter(trace, process->row.id, phrase(&trace->phrases, "steps at %s", place), loop->turns);
        put_counter(trace, process->row.id, phrase(&trace->phrases, "step seconds at %s", place), &seconds);
        free(seconds.points.items);
    }
    free(stages.items);
}

// Findings may overlap without nesting, so each has a thread of its own.
static void put_finding(struct trace *trace, const struct finding *finding, int thread) {
    struct phrases *phrases = &trace->phrases;
    const char *name = phrase(phrases, "%s/%s", finding->id, finding->cause);
    double from = fmax(finding->from, 0), to = isnan(finding->to) ? trace->model->duration : finding->to;
    const struct frame *where = finding->location.where;
    json_t *arguments =
        json_pack("{ss so so so}", "severity", severity_name(finding->severity), "summary",
                  json_of_text(or_empty(finding->summary)), "where",
                  json_of_text(where ? phrase_frame(phrases, where) : ""), "fix", json_of_text(or_empty(finding->fix)));
    json_t *slice = new_event("X", name, RUN_PID, from, arguments);
    json_t *title = new_event("M", "thread_name", RUN_PID, 0, json_pack("{ss}", "name", finding->id));
    json_set(slice, "cat", json_string("finding"));
    json_set(slice, "dur", microseconds(to - from));
    json_set(slice, "tid", json_integer(RUN_PID - thread));
    json_set(title, "tid", json_integer(RUN_PID - thread));
    put_event(trace, title);
    put_event(trace, slice);
}

static void put_happening(struct trace *trace, const struct row_event *event) {
    json_t *arguments = json_pack("{so sI so}", "name", json_of_text(or_empty(event->name)), "code",
                                  (json_int_t)event->code, "bytes", json_of_number((double)event->bytes));
    json_t *instant = new_event("i", event->kind, event->process ? event->process : RUN_PID, event->time, arguments);
    json_set(instant, "cat", json_string("event"));
    json_set(instant, "s", json_string("p"));
    put_event(trace, instant);
}

void export_perfetto(FILE *out, const struct model *model, const struct verdict *verdict) {
    struct trace trace = {.out = out, .model = model, .phrases = phrases_for(model)};
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    put_process_name(&trace, RUN_PID, "gpuwhy: findings, devices and call sites");
    for (size_t i = 0; i < verdict->findings.count; i++) put_finding(&trace, verdict->findings.items[i], (int)i + 1);
    put_metrics(&trace, RUN_PID, model->series.items, model->series.count);
    put_sites(&trace, verdict);
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        put_process_name(&trace, process->row.id,
                         phrase(&trace.phrases, "%s (pid %d)", process->row.name, process->row.pid));
        put_metrics(&trace, process->row.id, process->series.items, process->series.count);
        put_steps(&trace, process);
    }
    for (size_t i = 0; i < model->events.count; i++) put_happening(&trace, model->events.items[i]);
    fputs("\n]}\n", out);
    phrases_free(&trace.phrases);
}
