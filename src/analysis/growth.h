// Whether a series grows with the work of its process: with the steps of one of its loops, or else with the objects
// that it makes, its launches or the time for which it works.
#pragma once
#include "analysis/steps.h"
#include "analysis/trend.h"

// A job saves its results and shuts down after its last step.
static const double EXIT_SECONDS = 2;

enum clock_kind { BY_STEPS, BY_OBJECTS, BY_LAUNCHES, BY_SECONDS };
const char *clock_name(enum clock_kind kind);

struct clock {
    enum clock_kind kind;
    const struct series *ticks; // NULL for seconds
    struct stage stage;         // for steps
};

struct clocks {
    const struct model *model;
    const struct process *process; // NULL for the run
    struct trend_window window;    // its life without its exit, within what the user chose
    double end;                    // of its work, whatever the user chose
    stage_list stages;
    struct stage consumer;
    bool has_calls;          // one of them calls a framework or a GPU
    LIST(struct clock) list; // the best first, and seconds last
};

struct trend_window window_of_process(const struct model *model, const struct process *process,
                                      struct trend_window chosen);
struct clocks clocks_of(const struct model *model, const struct process *process, struct trend_window chosen);
void clocks_free(struct clocks *clocks);

struct growth {
    struct trend trend;
    struct clock clock;
    double until;   // when its clock stopped
    bool continues; // in a window that the user cut short: the whole run shows it too
    double ends;    // where the whole run shows it to end, if it continues
};

// On the clock that shows most of it. If none shows any, the trend is that on the best clock that can be fitted.
struct growth growth_find(const struct clocks *clocks, const struct series *series);

static inline bool is_growing(const struct growth *growth) {
    return growth->trend.shape == TREND_GROWING;
}
