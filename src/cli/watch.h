// What `run` and `attach` share: the recording, the model that mirrors it, live alerts, metrics and the verdict.
#pragma once
#include "base/error.h"
#include "record/requests.h"
#include "schema/rows.h"

enum { DEFAULT_STALL_AFTER = 60 };

struct watch_options {
    const char *output; // a pattern; NULL for the default name
    const char *label, *suppress, *metrics, *on_stall;
    double stall_after, kill_on_stall;
    bool force, quiet, kills;
};

struct watch;

struct watch *watch_open(const struct watch_options *options, struct error *error); // NULL on failure
struct row_sink watch_sink(struct watch *watch);
struct recorder_requests *watch_requests(struct watch *watch);
// Prints the verdict and releases the watch. True if there was a warning or an error.
bool watch_finish(struct watch *watch);
void watch_discard(struct watch *watch); // the job never started
