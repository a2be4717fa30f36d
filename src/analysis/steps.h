// Which of a process's loops make its steps, as against rounds of many steps and parts of one.
#pragma once
#include "model/model.h"

enum work { WORK_LOADS, WORK_COMPUTES, WORK_TRAINS };

// A loop whose turns are steps.
struct stage {
    const struct loop *loop;
    enum work work;
    double from, to; // its first and last turns that were seen
    double turns, calls;
};

typedef LIST(struct stage) stage_list;

// The main one first. Release the list with free(stages.items).
stage_list stages_of(const struct model *model, const struct process *process);
// For a data loader's worker, the main stage of the process that takes its batches. Otherwise its `loop` is NULL.
struct stage consumer_stage(const struct model *model, const struct process *process);
struct stage stage_of_loop(const struct model *model, const struct loop *loop);
void stages_sort(stage_list *stages);

double loop_turn_seconds(const struct loop *loop); // the median; NAN if it was too quick to tell
double loop_turn_seconds_in(const struct loop *loop, double from, double to);
// The seconds of a turn, each over a second or so. Release it with free(series.points.items).
struct series loop_turn_series(const struct loop *loop);
double loop_busy_seconds(const struct loop *loop); // without its pauses
