// Rows on their way to the file.
#pragma once
#include "base/map.h"
#include "store/thinning.h"

struct track {
    int series;
    point_list points;
};

// Samples sorted into their series. All zeros is an empty set.
struct tracks {
    LIST(struct track) list;
    struct map places; // series to index + 1
};

point_list *tracks_points(struct tracks *tracks, int series); // the address holds until the next call
void tracks_free(struct tracks *tracks);

// All zeros is an empty batch.
struct batch {
    LIST(struct row *) rows; // in order; all but samples and clocks
    struct tracks samples;
    double clock;
};

void batch_add(struct batch *batch, const struct row *row);
void batch_free(struct batch *batch);
