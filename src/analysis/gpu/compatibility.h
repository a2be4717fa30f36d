// Whether the driver, the GPUs and the installed software fit together, by the facts of schema/names_env.h.
#pragma once
#include "base/arena.h"
#include "knowledge/cuda.h"
#include "knowledge/frameworks.h"
#include "model/model.h"

// The fact `prefix` + `name` of a process, or else of the run.
const char *environment_fact(const struct model *model, int process, const char *prefix, const char *name);
const char *framework_version(const struct model *model, const struct framework *framework); // NULL when unknown
// A GPU that NVML shows, or one on the bus. A container sees the bus of a host whose GPUs it was not given.
bool machine_has_gpu(const struct model *model);
// Whether this value of CUDA_VISIBLE_DEVICES leaves none of the machine's GPUs.
bool hides_every_gpu(const struct model *model, const char *value);
bool names_only_cpu(const char *platforms); // the value of one of a framework's platform_variables
// True when it is not known what the installed build holds.
bool framework_has_code(const struct model *model, int process, const struct framework *framework, int capability);
// The best that has code for every GPU and runs on this driver; NULL for none.
const struct published_build *build_that_fits(const struct model *model, const struct framework *framework);
// How to get a build that works here, with an update of the driver if it takes one.
const char *install_advice(struct arena *arena, const struct model *model, const struct framework *framework);
