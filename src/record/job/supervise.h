// Runs a job from start to end under the recorder.
#pragma once
#include "record/job/job.h"
#include "record/job/signals.h"
#include "record/ticks.h"

// Gives false with the error and *status as an exit code if the job did not start; else *status is its wait status.
// Of the options, the caller fills in sink, stall_after, label, suppress and command.
bool supervise(struct recorder_options options, struct inheritance *inheritance, struct relay *relay, int *status,
               struct error *error);
