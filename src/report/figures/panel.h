// What the charts show, apart from how a format draws it.
#pragma once
#include "base/units.h"
#include "report/figures/curve.h"
#include "report/phrases.h"

enum { MOST_LAYERS = 12 };

enum unit { UNIT_BYTES, UNIT_COUNT, UNIT_SHARE, UNIT_RATE, UNIT_CORES, UNIT_MILLISECONDS };

struct layer {
    const char *name;
    const char
        *tone; // its meaning, for a colour: blamed, owner, rest, cache, driver, reserve, foreign, unknown, activity
    double *values;
};

// Layers stack up from the first. A panel with none has nothing to show.
struct panel {
    const char *title;
    enum unit unit;
    struct layer layers[MOST_LAYERS];
    size_t layer_count;
    double *highs;                // the most within each interval, which the layers' means hide; may be NULL
    double limit;                 // NAN for none
    const struct finding *fitted; // its line belongs on this panel; may be NULL
};

// Panels live as long as the phrases.
struct charting {
    const struct model *model;
    const struct verdict *verdict; // only the memory panels need it
    struct phrases *phrases;
    struct axis axis;
};

struct panel panel_gpu_memory(const struct charting *charting, int device);
struct panel panel_process_on_gpu(const struct charting *charting, const struct process *process, int device);
struct panel panel_host_memory(const struct charting *charting);
struct panel panel_growth(const struct charting *charting, const struct finding *finding);
struct panel panel_utilization(const struct charting *charting);
struct panel panel_launch_rate(const struct charting *charting);
struct panel panel_step_time(const struct charting *charting); // of the main loop
struct panel panel_cpu(const struct charting *charting);

// Adds a layer unless all its values are unknown.
void panel_add(const struct charting *charting, struct panel *panel, const char *name, const char *tone,
               double *values);
double *panel_total(const struct charting *charting, const struct panel *panel);
struct figure unit_text(enum unit unit, double value);
