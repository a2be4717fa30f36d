// One process's activities. Sightings add up in rows, and old rows are merged so that their number stays bounded.
#pragma once
#include "base/alloc.h"
#include "base/map.h"
#include "schema/rows.h"

// What the logs of a run share. Ids of merged rows are used again.
struct activity_book {
    struct row_sink sink;
    int last_id;
    LIST(int) free_ids;
    double stall_after;
};

struct activity_log {
    LIST(struct logged_activity) rows;
    struct map latest; // from what a row is about to its place in `rows`, from 1
};

// `seen` needs no id and no seconds: the thread is credited with all of from..to. When room is short, a brief row takes
// the `outline` of its stack, if that is not 0, before it loses its stack.
void activity_log_add(struct activity_log *log, struct activity_book *book, const struct row_activity *seen,
                      int outline);
// Sends what is new. A long wait of a thread other than the main one is sent less often, unless `all`.
void activity_log_send(struct activity_log *log, struct activity_book *book, bool all);
// Does nothing unless there are more rows than `limit`. No thread's time is lost; at worst, where it was spent is.
void activity_log_shrink(struct activity_log *log, struct activity_book *book, size_t limit, double now);
void activity_log_free(struct activity_log *log);
