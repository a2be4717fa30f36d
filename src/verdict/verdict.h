// Judges a run. No I/O and no clock: the same model always gets the same verdict.
#pragma once
#include "finding/finding.h"
#include "model/model.h"

struct judge_options {
    double from, to; // NAN unless the user chose the window in which growth is judged
    bool live;       // for an alert in mid-run, which interrupts the user and so needs more evidence
};

// Fills an all-zeros verdict.
void judge_run(const struct model *model, struct judge_options options, struct verdict *verdict);
