// A GPU's health as figures, for a recording and for `gpuwhy env` alike.
#pragma once
#include "probe/gpu/nvml_watch.h"

struct health_figure {
    const char *metric;
    double value; // NAN when the round did not read it
};

struct health_figures {
    struct health_figure items[6];
};

struct health_figures health_figures_of(const struct nvml_round *round, int device);
