// Whether the driver, the GPUs and the installed software fit together, by the facts of schema/names_env.h.
#pragma once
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
const char *install_command(const struct model *model, const struct framework *framework); // for this driver
