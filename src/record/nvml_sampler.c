#include "record/recorder.h"

const struct sampler nvml_sampler = {0}; // PLACEHOLDER
