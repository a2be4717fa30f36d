#include "record/recorder.h"

const struct sampler environment_sampler = {0}; // PLACEHOLDER
