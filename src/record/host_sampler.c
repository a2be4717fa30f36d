#include "record/recorder.h"

const struct sampler host_sampler = {0}; // PLACEHOLDER
