// Runs a job from start to end under the recorder.
#pragma once
#include "record/job.h"
#include "record/record.h"
#include "record/signals.h"

// Gives false with the error and *status as an exit code if the job did not start; else *status is its wait status.
// Of the options, the caller fills in sink, stall_after, label, suppress and command.
bool supervise(struct recorder_options options, struct inheritance *inheritance, struct relay *relay, int *status,
               struct error *error);
