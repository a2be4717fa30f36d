// speedscope's file format: a sampled profile for each thread, in which a sample is a stack with its seconds.
#include <stdlib.h>

#include "analysis/stacks.h"
#include "base/map.h"
#include "base/strings.h"
#include "base/version.h"
#include "report/export/export.h"
#include "report/json_values.h"
#include "report/phrases.h"

struct file {
    const struct model *model;
    struct phrases phrases;
    json_t *frames, *profiles;
    struct map frame_places; // counting from 1
};

static json_t *frame_number(struct file *file, const struct frame *frame) {
    uint64_t key = sampled_line_key(frame);
    if (!map_get(&file->frame_places, key)) {
        json_t *entry = json_pack("{so}", "name", json_of_text(phrase_frame(&file->phrases, frame)));
        if (frame->file) json_set(entry, "file", json_of_text(frame->file));
        if (frame->line) json_set(entry, "line", json_integer(frame->line));
        json_array_append_new(file->frames, entry);
        map_set(&file->frame_places, key, json_array_size(file->frames));
    }
    return json_integer((json_int_t)map_get(&file->frame_places, key) - 1);
}

static int by_thread_and_time(const void *left, const void *right) {
    const struct row_activity *a = *(const struct row_activity *const *)left,
                              *b = *(const struct row_activity *const *)right;
    if (a->is_main != b->is_main) return b->is_main - a->is_main;
    return a->thread != b->thread ? (a->thread > b->thread) - (a->thread < b->thread)
                                  : (a->from > b->from) - (a->from < b->from);
}

static void add_thread(struct file *file, const struct process *process, const struct row_activity *const *activities,
                       size_t count) {
    static const struct frame UNKNOWN = {.function = "(no stack)"};
    json_t *samples = json_array(), *weights = json_array();
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        struct stack stack = model_stack(file->model, activities[i]->stack);
        json_t *sample = json_array();
        if (!stack.count) json_array_append_new(sample, frame_number(file, &UNKNOWN));
        while (stack.count) json_array_append_new(sample, frame_number(file, stack.frames[--stack.count]));
        json_array_append_new(samples, sample);
        json_array_append_new(weights, json_of_number(activities[i]->seconds));
        seconds += activities[i]->seconds;
    }
    const char *name = phrase(&file->phrases, "%s (pid %d)", process->row.name, process->row.pid);
    if (!activities[0]->is_main)
        name = phrase(&file->phrases, "%s, thread %d %s", name, activities[0]->thread,
                      or_empty(activities[0]->thread_name));
    json_array_append_new(file->profiles, json_pack("{ss so ss si so so so}", "type", "sampled", "name",
                                                    json_of_text(name), "unit", "seconds", "startValue", 0, "endValue",
                                                    json_of_number(seconds), "samples", samples, "weights", weights));
}

static void add_process(struct file *file, const struct process *process) {
    size_t count = process->activities.count;
    if (!count) return;
    const struct row_activity **sorted = xcalloc(count, sizeof *sorted);
    memcpy((void *)sorted, (const void *)process->activities.items, count * sizeof *sorted);
    qsort((void *)sorted, count, sizeof *sorted, by_thread_and_time);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sorted[end]->thread == sorted[first]->thread) end++;
        add_thread(file, process, sorted + first, end - first);
    }
    free((void *)sorted);
}

void export_speedscope(FILE *out, const struct model *model) {
    struct file file = {model, phrases_for(model), json_array(), .profiles = json_array()};
    for (size_t i = 0; i < model->processes.count; i++) add_process(&file, model->processes.items[i]);
    json_print(out,
               json_pack("{ss ss s{so} so}", "$schema", "https://www.speedscope.app/file-format-schema.json",
                         "exporter", "gpuwhy " GPUWHY_VERSION, "shared", "frames", file.frames, "profiles",
                         file.profiles),
               false);
    map_free(&file.frame_places);
    phrases_free(&file.phrases);
}
