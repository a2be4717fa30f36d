// Finds the ranks in a recording. Under `srun gpuwhy run` the recording is one rank; under `gpuwhy run -- torchrun`
// some of its processes are.
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "schema/names.h"
#include "verdict/merge/job.h"

static int whole_fact(const struct model *model, int process, const char *key, int otherwise) {
    double number = model_fact_number(model, process, key);
    return number >= 0 && number < INT_MAX ? (int)number : otherwise;
}

static void add_task(struct merge *merge, const struct model *model, const struct process *leader, int facts_of) {
    size_t part = merge->parts.count - 1;
    struct task *task = LIST_PUSH(&merge->tasks);
    *task = (struct task){.part = part,
                          .rank = whole_fact(model, facts_of, FACT_RANK, -1),
                          .world_size = whole_fact(model, facts_of, FACT_WORLD_SIZE, 0),
                          .ended = NAN,
                          .exit_code = -1};
    if (!leader) return;
    task->process = leader->row.id;
    task->ended = merge->parts.items[part].started + leader->row.ended;
    task->exit_code = leader->row.exit_code;
    task->signal = leader->row.signal;
    task->was_stopped = told_to_stop_at(model) <= leader->row.ended;
}

void tasks_add(struct merge *merge, const struct model *model) {
    size_t before = merge->tasks.count;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (model_fact(model, process->row.id, FACT_RANK)) add_task(merge, model, process, process->row.id);
    }
    if (merge->tasks.count == before) add_task(merge, model, model_process(model, 1), 0);
}

static size_t first_of_newest_part(const struct merge *merge) {
    size_t first = merge->tasks.count - 1;
    while (first && merge->tasks.items[first - 1].part == merge->parts.count - 1) first--;
    return first;
}

static bool has_task(const task_set *tasks, size_t task) {
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->items[i] == task) return true;
    return false;
}

// A process belongs to the nearest of its ancestors that leads a task.
static void add_task_of(const struct merge *merge, const struct model *model, int id, task_set *tasks) {
    const struct process *process = model_process(model, id);
    while (process && !model_fact(model, process->row.id, FACT_RANK))
        process = model_process(model, process->row.parent);
    for (size_t i = first_of_newest_part(merge); process && i < merge->tasks.count; i++)
        if (merge->tasks.items[i].process == process->row.id && !has_task(tasks, i)) *LIST_PUSH(tasks) = i;
}

static bool is_elsewhere(const struct finding *finding, const struct location *other) {
    return !other->where || place_key(other->where) != place_key(finding->location.where) ||
           other->pid == finding_number(finding, "holdup_pid");
}

// A finding names only a few of the ranks that wait. But a stall is of the whole recording, so all its live ranks
// wait, bar those that it places elsewhere.
static void add_waiting_tasks(const struct merge *merge, const struct model *model, const struct finding *finding,
                              task_set *tasks) {
    task_set elsewhere = {0};
    for (size_t i = 0; i < finding->related.count; i++)
        if (is_elsewhere(finding, &finding->related.items[i]))
            add_task_of(merge, model, finding->related.items[i].process, &elsewhere);
    double midway = merge->parts.items[merge->parts.count - 1].started + (finding->from + finding->to) / 2;
    for (size_t i = first_of_newest_part(merge); i < merge->tasks.count; i++)
        if (!(merge->tasks.items[i].ended < midway) && !has_task(&elsewhere, i) && !has_task(tasks, i))
            *LIST_PUSH(tasks) = i;
    free(elsewhere.items);
}

void tasks_of_finding(const struct merge *merge, const struct model *model, const struct finding *finding,
                      task_set *tasks) {
    tasks->count = 0;
    add_task_of(merge, model, finding->location.process, tasks);
    for (size_t i = 0; i < finding->related.count; i++)
        if (!is_elsewhere(finding, &finding->related.items[i]))
            add_task_of(merge, model, finding->related.items[i].process, tasks);
    if (is_collective(finding)) add_waiting_tasks(merge, model, finding, tasks);
    if (tasks->count) return;
    // What concerns the whole recording, or the launcher, concerns every rank in it.
    for (size_t i = first_of_newest_part(merge); i < merge->tasks.count; i++) *LIST_PUSH(tasks) = i;
}

// Folders are left out, as each host may have the code in a place of its own.
uint64_t place_key(const struct frame *where) {
    if (!where) return 0;
    uint64_t key = hash_text(hash_text(0, where->function), path_name(where->file ? where->file : where->module));
    return hash_number(key, where->function || where->file ? (uint64_t)where->line : where->offset);
}

task_set tasks_of_group(const struct group *group) {
    task_set tasks = {0};
    for (size_t i = 0; i < group->observations.count; i++) *LIST_PUSH(&tasks) = group->observations.items[i].task;
    return tasks;
}
