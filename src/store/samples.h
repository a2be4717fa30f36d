// The two tables of samples. New ones are appended to new_sample, so that a commit touches few pages however many
// series there are. Now and then they are moved to old_sample, which is in order of series, and thinned there.
#pragma once
#include "store/batch.h"
#include "store/database.h"

// All zeros is that of an empty recording.
struct samples {
    struct map series;    // by id, a struct stored_series
    struct tracks recent; // a copy of new_sample
    size_t recent_count;
    struct allowance allowance; // of old_sample
    point_list scratch;
};

void samples_add_series(struct samples *samples, const struct row_series *series);
void samples_append(struct samples *samples, struct database *database, const struct tracks *tracks);
// Finding its rows in new_sample would take a scan, so those stay until that table is next emptied.
void samples_forget_process(struct samples *samples, struct database *database, int process);
void samples_free(struct samples *samples);
