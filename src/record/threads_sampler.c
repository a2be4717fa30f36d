#include "record/recorder.h"

const struct sampler threads_sampler = {0}; // PLACEHOLDER
